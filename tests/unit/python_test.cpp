// Replays what tools/record_runtime.cpp has recorded of real Pythons.
#include <random>

#include "recorded_process.hpp"
#include "runtimes/python/image.hpp"

namespace sonde::runtimes::python {
namespace {

using journal::WalkEnd;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;

class PythonReplay : public testing::TestWithParam<const char*>, public test::RecordedProcess {
public:
    void SetUp() override {
        load(format("python/{}", GetParam()), [&](std::string_view kind, std::string_view rest) {
            if (kind == "jump") return image.interleaving.jump_targets.push_back(take_hex(rest));
            image.version = static_cast<uint32_t>(take_hex(rest));
            own_tid = static_cast<uint32_t>(take_hex(rest));
            image.runtime = ImageAddress{take_hex(rest)};
            image.interleaving.loop = take_hex(rest);
            image.table = from_hex(take_word(rest));
        });
    }

    /// Nothing if the thread is not found.
    std::optional<MixedStack> sample(Mode mode, WalkEnd end = WalkEnd::kRoot) {
        auto runtime = test::must(make_binary(image, mode))->attach(*this, 0);
        if (!runtime ||
            !(*runtime)->capture(*this, {.tid = 1, .frames = natives, .own_tid = own_tid}))
            return std::nullopt;
        return (*runtime)->decode(*this, natives, end, false);
    }

    /// Without classes, which the older versions do not know.
    std::vector<std::string> names_in(const MixedStack& stack) {
        std::vector<std::string> texts;
        for (const tracking::MixedFrame& frame : stack.frames) {
            std::string text = frame.script ? frame.script->description.name : names[frame.address];
            if (text != "-") texts.push_back(text.substr(text.rfind('.') + 1));
        }
        return texts;
    }

    Image image;
    uint32_t own_tid = 0;
};

std::vector<std::string> true_python_stack(bool has_natives) {
    std::vector<std::string> stack{"<module>",
                                   "waits",
                                   "outer",
                                   "nest_calling",
                                   "called",
                                   "nest_iterating",
                                   "items",
                                   "more_items",
                                   "key_of",
                                   "fetching",
                                   "fetched",
                                   "__init__",
                                   "wait_at_a_known_line"};
    std::erase_if(stack, [&](auto& name) { return !has_natives && name.starts_with("nest_"); });
    return stack;
}

TEST_P(PythonReplay, FramesAreInTrueOrderAndTheThreadHasItsName) {
    MixedStack stack = sample(Mode::kMixed).value();
    EXPECT_THAT(names_in(stack), ElementsAreArray(true_python_stack(true)));
    EXPECT_EQ(stack.end, WalkEnd::kRoot);
    EXPECT_EQ(stack.thread.name, "Käufer 一");
}

TEST_P(PythonReplay, LinesAreThoseOfTraceback) {
    std::vector<uint32_t> lines;
    MixedStack stack = sample(Mode::kOnly).value();
    lines.reserve(stack.frames.size());
    for (const tracking::MixedFrame& frame : stack.frames) lines.push_back(frame.line);
    // The program printed these when it was recorded.
    EXPECT_THAT(lines, ElementsAre(237, 73, 25, 28, 31, 34, 38, 43, 46, 51, 68));
}

TEST_P(PythonReplay, ACutNativeStackKeepsAllPythonFrames) {
    auto first_kept = std::ranges::find(
        natives, "nest_iterating", [&](const NativeFrame& frame) { return names[frame.address]; });
    natives.erase(natives.begin(), first_kept);
    MixedStack stack = sample(Mode::kOnly, WalkEnd::kNoUnwindInfo).value();
    EXPECT_THAT(names_in(stack), ElementsAreArray(true_python_stack(false)));
    EXPECT_EQ(stack.end, WalkEnd::kNoUnwindInfo);
}

TEST_P(PythonReplay, NativeFramesThatDoNotFitAreMarked) {
    natives.resize(natives.size() / 2);
    MixedStack stack = sample(Mode::kMixed).value();
    EXPECT_THAT(names_in(stack), ElementsAreArray(true_python_stack(false)));
    EXPECT_EQ(stack.end, WalkEnd::kUnpaired);
}

TEST_P(PythonReplay, AnotherThreadIsNotTakenForIt) {
    own_tid++;
    EXPECT_FALSE(sample(Mode::kMixed).has_value());
}

TEST_P(PythonReplay, DamagedMemoryEndsEveryRead) {
    std::vector<Address> addresses;
    for (auto [address, byte] : bytes) addresses.push_back(address);
    std::ranges::sort(addresses);
    std::minstd_rand random(1);
    HashMap<Address, uint8_t> whole = bytes;
    size_t changed = 0;
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < 20; i++)
            bytes[addresses[random() % addresses.size()]] = static_cast<uint8_t>(random());
        auto stack = sample(Mode::kMixed);
        changed += !stack || names_in(*stack) != true_python_stack(true) ? 1 : 0;
        bytes = whole;
    }
    EXPECT_GT(changed, 0U);
}

INSTANTIATE_TEST_SUITE_P(Versions, PythonReplay,
                         testing::Values("3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14",
                                         "3.14t"));

TEST(PythonLayout, OneThatIsNotKnownIsRefused) {
    EXPECT_THAT(test::error_of(layout_for(0x030f00f0, {})), HasSubstr("and not 3.15"));
    EXPECT_THAT(test::error_of(layout_for(0x030c00b1, {})), HasSubstr("a pre-release"));
    EXPECT_THAT(test::error_of(layout_for(0x030d00f0, {})), HasSubstr("its table of offsets"));
}

}  // namespace
}  // namespace sonde::runtimes::python
