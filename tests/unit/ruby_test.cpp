// Replays what tools/record_runtime.cpp has recorded of real Rubies.
#include <map>

#include "base/poisson.hpp"
#include "recorded_process.hpp"
#include "runtimes/ruby/vm.hpp"

namespace sonde::runtimes::ruby {
namespace {

using testing::ElementsAreArray;
using testing::HasSubstr;

class Replay : public testing::TestWithParam<const char*>, public test::RecordedProcess {
public:
    void SetUp() override {
        load(format("ruby/{}", GetParam()), [&](std::string_view /*kind*/, std::string_view rest) {
            layout = *test::must(layout_for(take_word(rest)));
            image.data = {{ImageAddress{take_hex(rest)}, kWord},
                          {ImageAddress{take_hex(rest)}, kWord}};
        });
    }

    std::vector<std::string> stack(Vm& vm, Mode mode, journal::WalkEnd end = {}) {
        std::vector<std::string> texts;
        if (!vm.capture(*this, 1, natives.back().stack_pointer, true)) return texts;
        for (const tracking::MixedFrame& frame :
             vm.merge(*this, natives, end, mode, false).frames) {
            std::string text = frame.script ? frame.script->description.name : names[frame.address];
            // Whether it is written in Ruby depends on the version and the JIT.
            if (text != "-" && text != "Array#each") texts.push_back(text);
        }
        return texts;
    }

    Layout layout{};
    Image image{&layout};
};

std::vector<std::string> true_stack() {
    return {"<main>",
            "Object#waits",
            "Shop::Cart#wait_deep_down",
            "Shop::Cart.outer",
            "Nest.yielding",
            "nest_yielding",
            "block in Shop::Cart.outer",
            "Nest.calling",
            "nest_calling",
            "Shop::Cart#called",
            "Nest.protecting",
            "nest_protecting",
            "protected_body",
            "block in Shop::Cart#called",
            "Nest.tail",
            "block (2 levels) in Shop::Cart#called",
            "Shop::Cart#inner",
            "Shop::Cart#report",
            "block in Shop::Cart#report",
            "block (2 levels) in Shop::Cart#report",
            "Shop::Cart#defined_by_block",
            "IO#read"};
}

std::vector<std::string> without_natives(std::vector<std::string> stack,
                                         size_t from_the_root = 99) {
    std::erase_if(stack, [&](const std::string& name) {
        bool goes = (name.starts_with("nest_") || name == "protected_body") && from_the_root != 0;
        if (goes) from_the_root--;
        return goes;
    });
    return stack;
}

TEST_P(Replay, GivesTheTrueOrderInEachMode) {
    auto vm = test::must(Vm::attach(*this, image));
    EXPECT_THAT(stack(*vm, Mode::kMixed), ElementsAreArray(true_stack()));
    EXPECT_THAT(stack(*vm, Mode::kFull), ElementsAreArray(true_stack()));
    EXPECT_THAT(stack(*vm, Mode::kOnly), ElementsAreArray(without_natives(true_stack())));
}

TEST_P(Replay, ACutNativeStackKeepsAllRubyFrames) {
    auto vm = test::must(Vm::attach(*this, image));
    natives.erase(natives.begin(), std::ranges::find_if(natives, [&](const NativeFrame& frame) {
                      return names[frame.address] == "nest_calling";
                  }));
    EXPECT_THAT(stack(*vm, Mode::kMixed, journal::WalkEnd::kNoUnwindInfo),
                ElementsAreArray(without_natives(true_stack(), 1)));
}

TEST_P(Replay, FieldsThatAPatchReleaseHasMovedAreFound) {
    for (uint32_t* field :
         {&layout.context_machine_stack, &layout.thread_coroutine, &layout.thread_blocking_region,
          &layout.thread_interrupts, &layout.thread_name, &layout.class_path,
          &layout.class_attached, &layout.vm_shapes})
        *field -= *field != 0 ? 2 * kWord : 0;
    auto vm = test::must(Vm::attach(*this, image));
    EXPECT_THAT(stack(*vm, Mode::kMixed), ElementsAreArray(true_stack()));
}

TEST_P(Replay, ALayoutThatDoesNotFitIsRefused) {
    layout = *test::must(layout_for(layout.major == 3 && layout.minor < 3 ? "3.4" : "3.2"));
    EXPECT_THAT(test::error_of(Vm::attach(*this, image)), HasSubstr("not laid out as in Ruby 3."));
}

TEST_P(Replay, ANameThatChangesInPlaceIsReadAgain) {
    auto vm = test::must(Vm::attach(*this, image));
    stack(*vm, Mode::kOnly);
    for (auto& [address, byte] : bytes) {
        if (as_text(fields(address, 10).bytes) == "Shop::Cart") byte = 'C';
    }
    EXPECT_THAT(stack(*vm, Mode::kOnly), testing::Contains("Chop::Cart#called"));
}

TEST_P(Replay, CodeWhoseStringsWereCollectedFirstIsNeverShownWithoutThem) {
    auto files_of_code = [&] {
        std::map<std::pair<uint32_t, uint32_t>, std::string> files;
        auto vm = Vm::attach(*this, image);
        if (!vm || !(*vm)->capture(*this, 1, natives.back().stack_pointer, true)) return files;
        for (const auto& frame : (*vm)->merge(*this, natives, {}, Mode::kOnly, false).frames) {
            const auto& code = frame.script->description;
            if (code.column != 0) files[{code.line, code.column}] = code.file;
        }
        return files;
    };
    const auto whole = files_of_code();
    size_t losses = 0;
    for (auto& [address, byte] : bytes) {
        if (address % kWord != 0 || (byte & 0x1f) != raw(Type::kString)) continue;
        uint8_t saved = std::exchange(byte, 0);
        auto rest = files_of_code();
        for (const auto& [place, file] : rest) EXPECT_NE(file, "");
        losses += rest.size() < whole.size() ? 1 : 0;
        byte = saved;
    }
    EXPECT_GT(losses, 0U);
}

TEST_P(Replay, TheCollectorIsReadWhenItsFirstWordIsZero) {
    constexpr Address kCollector = 0x10000;
    // The recording has no collector, so this adds one where nothing else lies.
    constexpr uint32_t kOwner = 0x7000'0000;
    Address vm_address = word(raw(image.data[0].start));
    for (uint32_t i = 0; i < kWord; i++) {
        bytes[vm_address + kOwner + i] = static_cast<uint8_t>(kCollector >> (8 * i));
        bytes[kCollector + i] = 0;
    }
    bytes[kCollector + kWord] = 1 << 5;
    image.collector = {.owner = kOwner, .flags = kWord, .running_bit = 5};
    auto vm = test::must(Vm::attach(*this, image));
    // The recorded thread waits outside the lock, as no collecting thread does.
    Address thread = vm->threads().list(*this).at(0).address;
    for (uint32_t i = 0; i < kWord; i++) bytes[thread + layout.thread_blocking_region + i] = 0;
    EXPECT_THAT(stack(*vm, Mode::kOnly), testing::Contains("[GC]"));
}

TEST_P(Replay, DamageGivesABoundedStackOrNone) {
    std::vector<Address> addresses;
    addresses.reserve(bytes.size());
    for (auto [address, byte] : bytes) addresses.push_back(address);
    std::ranges::sort(addresses);
    poisson::Random random(1);
    for (int round = 0; round < 40; round++) {
        std::map<Address, uint8_t> saved;
        for (int i = 0; i < 40; i++) {
            Address address = addresses[random.next() % addresses.size()];
            saved.emplace(address, std::exchange(bytes[address], random.next()));
        }
        auto vm = Vm::attach(*this, image);
        EXPECT_LT(vm ? stack(**vm, Mode::kFull).size() : 0, 100U);
        for (auto [address, byte] : saved) bytes[address] = byte;
    }
}

INSTANTIATE_TEST_SUITE_P(Ruby, Replay,
                         testing::Values("3.1", "3.2", "3.3-yjit", "3.4-yjit", "4.0-zjit"));

TEST(RubyLayout, AnyPatchReleaseHasOneAndOtherTextsDoNot) {
    EXPECT_EQ(test::must(layout_for("3.4.99"))->minor, 4U);
    for (const char* version : {"3.0.7", "4.1", "3", "", "3.4.x", "3.40"})
        EXPECT_THAT(test::error_of(layout_for(version)), HasSubstr("knows Ruby 3.1 to 4.0"));
}

}  // namespace
}  // namespace sonde::runtimes::ruby
