// A runtime that no engine has heard of, sampled on a virtual clock.
#include <link.h>

#include "base/byte_reader.hpp"
#include "engines/suspend/engine.hpp"
#include "engines/suspend/snapshot.hpp"
#include "os/files/paths.hpp"
#include "profile/building/builder.hpp"
#include "virtual_process.hpp"

namespace sonde::test::toy {
namespace {

using runtimes::Memory;
using runtimes::NativeFrame;
using testing::ElementsAre;

/// The toy interpreter's whole state. Its stack is the letters of `calls`, root first.
struct State {
    uint64_t has_started = 1;
    std::array<char, 8> calls{"mf"};
    /// Grows whenever the names of functions may have been freed.
    uint64_t collections = 0;
};
State state;

ImageAddress state_in_image() {
    return ImageAddress{reinterpret_cast<Address>(&state) - _r_debug.r_map->l_addr};
}

class ToyRuntime final : public runtimes::Runtime {
public:
    explicit ToyRuntime(Address address) : address_(address) {}

    bool capture(Memory& memory, const runtimes::NativeThread& /*thread*/) override {
        captured_ = memory.fields(address_, sizeof(State));
        return !captured_.bytes.empty();
    }
    runtimes::MixedStack decode(Memory& /*memory*/, std::span<const NativeFrame> natives,
                                journal::WalkEnd end, bool /*is_waiting*/) override {
        runtimes::MixedStack stack{.end = end, .thread = {.id = address_, .name = "player"}};
        for (const NativeFrame& native : natives) stack.frames.push_back({native.address});
        for (char letter : string_at(captured_.bytes, offsetof(State, calls))) {
            auto& script = scripts_[letter];
            if (!script) script = std::make_shared<tracking::Script>();
            script->description.name = std::string(1, letter);
            script->description.language = "Toy";
            stack.frames.push_back({.script = script});
        }
        if (collects_while_decoding) state.collections++;
        return stack;
    }
    bool is_stale(Memory& memory) const override {
        constexpr size_t kOffset = offsetof(State, collections);
        return memory.word(address_ + kOffset) != captured_.at(kOffset);
    }

    static inline bool collects_while_decoding = false;

private:
    Address address_;
    runtimes::Fields captured_;
    std::map<char, std::shared_ptr<tracking::Script>> scripts_;
};

class ToyBinary final : public runtimes::RuntimeBinary {
public:
    Result<std::unique_ptr<runtimes::Runtime>> attach(Memory& memory, Address bias) override {
        Address address = bias + raw(state_in_image());
        if (memory.word(address) == 0) return fail("it has not started");
        return std::unique_ptr<runtimes::Runtime>(std::make_unique<ToyRuntime>(address));
    }
};

runtimes::RuntimeKind toy_kind() {
    return {"Toy", [](const tracking::Module& module) {
                std::shared_ptr<runtimes::RuntimeBinary> binary;
                if (module.description.path == resolved_path("/proc/self/exe"))
                    binary = std::make_shared<ToyBinary>();
                return Result(binary);
            }};
}

class Toy : public testing::Test {
protected:
    Toy() {
        state = {};
        ToyRuntime::collects_while_decoding = false;
    }

    /// The frame of this function stays on the stack while the engine walks it.
    [[gnu::noinline]] void with_context(const std::function<void()>& work) {
        ASSERT_EQ(::getcontext(&process.context), 0);
        work();
    }

    void record(Nanoseconds duration) {
        with_context([&] {
            engines::suspend::SuspendEngine engine(process, tracker, {.runtimes = {toy_kind()}});
            while (process.time.elapsed() < duration) engine.poll(-1, kSecond);
            engine.stop();
        });
    }

    /// The weight of each stack of toy functions, such as "m f". Native frames are left out.
    std::map<std::string, Nanoseconds> weights() {
        profile::Builder builder;
        for (const journal::Event& event : log.events) builder.write(event);
        profile = profile::apply_symbols(must(builder.finish()));
        std::map<std::string, Nanoseconds> found;
        for (const profile::Thread& thread : profile.threads) {
            for (size_t i = 0; i < thread.samples.stack.size(); i++) {
                std::string names;
                for (Index row = thread.samples.stack[i]; row != kNone;
                     row = profile.stacks[row].parent) {
                    const profile::Frame& frame = profile.frames[profile.stacks[row].frame];
                    if (frame.category == profile::Category::kScript)
                        names.insert(0, profile.strings[profile.functions[frame.function].name]);
                }
                found[names] += thread.samples.values[0][i];
            }
        }
        return found;
    }

    VirtualProcess process;
    EventLog log;
    tracking::Tracker tracker{log, {.start = FakeClock::kStart, .interval = kMillisecond}};
    profile::Profile profile;
};

TEST_F(Toy, ItsFramesLanguageAndThreadNameReachTheProfile) {
    record(20 * kMillisecond);
    EXPECT_THAT(weights(), ElementsAre(testing::Pair("mf", process.time.elapsed())));
    EXPECT_THAT(profile.languages, testing::Contains("Toy"));
    EXPECT_EQ(log.all<journal::ThreadEvent>().back().name, "player");
    EXPECT_EQ(tracker.cut_count(), 0U);
}

TEST_F(Toy, ASnapshotHasItsFramesToo) {
    with_context([&] {
        engines::suspend::take_snapshot(::getpid(), process, tracker, {toy_kind()}, [] {});
    });
    EXPECT_THAT(weights(), ElementsAre(testing::Key("mf")));
}

TEST_F(Toy, ItIsAttachedOnceItHasStarted) {
    state.has_started = 0;
    process.on_time_passed = [&] { state.has_started = process.time.elapsed() >= kSecond; };
    record(2 * kSecond);
    // The pause between tries grows to an eighth of the time spent trying.
    EXPECT_GE(weights()["mf"], kSecond - kSecond / 8 - 3 * kMillisecond);
    EXPECT_THAT(log.all<journal::NoteEvent>(), testing::IsEmpty());
}

TEST_F(Toy, OneThatNeverStartsGetsOneWarning) {
    state.has_started = 0;
    process.lateness = 50 * kMillisecond;
    record(10 * kSecond);
    EXPECT_THAT(log.all<journal::NoteEvent>(),
                ElementsAre(testing::Field(&journal::NoteEvent::text,
                                           "no Toy frames for virtual: it has not started")));
}

TEST_F(Toy, AStaleSampleIsDroppedAndItsTimeIsKept) {
    // The first samples after a library has loaded are read while the thread stands still.
    process.on_time_passed = [&] {
        ToyRuntime::collects_while_decoding = process.time.elapsed() < 150 * kMillisecond;
    };
    record(200 * kMillisecond);
    EXPECT_LT(log.all<journal::SampleEvent>().size(), 170U);
    EXPECT_THAT(weights(), ElementsAre(testing::Pair("mf", process.time.elapsed())));
}

TEST_F(Toy, SharesAndTotalsHoldWhenTheRecorderIsLate) {
    // Three parts in f and seven in g, in a rhythm of exactly ten intervals.
    process.on_time_passed = [&] {
        state.calls[1] =
            process.time.elapsed() % (10 * kMillisecond) < 3 * kMillisecond ? 'f' : 'g';
        process.lateness = process.time.elapsed() / kSecond * 2 * kMillisecond;
    };
    record(2 * kSecond);
    auto found = weights();
    EXPECT_EQ(found["mf"] + found["mg"], process.time.elapsed());
    EXPECT_NEAR(static_cast<double>(found["mf"]) / static_cast<double>(process.time.elapsed()), 0.3,
                0.03);
}

}  // namespace
}  // namespace sonde::test::toy
