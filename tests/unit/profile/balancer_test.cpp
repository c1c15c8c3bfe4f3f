// How the balances that engines report change a profile.
#include <map>

#include "../support.hpp"
#include "engines/perf/accounts.hpp"
#include "profile/building/builder.hpp"

namespace sonde::test {
namespace {

using journal::WalkEnd;

class Balancing : public testing::Test {
protected:
    /// Milliseconds, by "TID FUNCTION".
    using Totals = std::map<std::string, int64_t>;

    void begin(uint32_t pid, std::string name) { tracker.exec({pid, pid, now}, std::move(name)); }
    void sample(uint32_t pid, uint32_t tid, int count, WalkEnd root = WalkEnd::kNoUnwindInfo) {
        for (int i = 0; i < count; i++) {
            now += kTick;
            tracker.sample(*tracker.find(pid), {pid, tid, now}, {.end = root}, {kTick}, 0);
        }
    }
    void balance(uint32_t pid, uint32_t tid, int64_t milliseconds, WalkEnd cause) {
        tracker.add_balance({pid, tid, ++now}, milliseconds * kMillisecond, cause);
    }
    Totals finish(int64_t used_milliseconds = 0) {
        builder.write(journal::UsageEvent{now, used_milliseconds * kMillisecond});
        profile::Profile made = apply_symbols(must(builder.finish()));
        Totals totals;
        for (const profile::Thread& thread : made.threads) {
            EXPECT_TRUE(std::ranges::is_sorted(thread.samples.time));
            for (size_t row = 0; row < thread.samples.time.size(); row++) {
                Index root = made.function_of(thread.samples.stack[row]);
                totals[format("{} {}", thread.tid, made.function_name(root))] +=
                    thread.samples.values[0][row];
            }
        }
        for (auto& [name, time] : totals) time = (time + kMillisecond / 2) / kMillisecond;
        return totals;
    }

    static constexpr Nanoseconds kTick = 4 * kMillisecond;
    Nanoseconds now = 1;
    profile::Builder builder;
    tracking::Tracker tracker{builder, {.interval = kTick, .cause_of_rest = WalkEnd::kUnseen}};
};

TEST_F(Balancing, ShortThreadsSamplesStandForThoseThatGotNone) {
    begin(1, "server");
    sample(1, 2, 1);
    balance(1, 2, -3, WalkEnd::kByChance);
    for (uint32_t tid : {3, 4, 5, 6}) balance(1, tid, 1, WalkEnd::kByChance);
    EXPECT_EQ(finish(), (Totals{{"2 [cut: no unwind info]", 5}}));
}

TEST_F(Balancing, ShortProcessesArePooledOnlyWithThoseOfTheirName) {
    for (uint32_t pid : {1, 2}) begin(pid, "cat");
    begin(3, "sed");
    sample(1, 1, 1);
    balance(1, 1, -3, WalkEnd::kByChance);
    balance(2, 2, 1, WalkEnd::kByChance);
    balance(3, 3, 1, WalkEnd::kByChance);
    EXPECT_EQ(finish(),
              (Totals{{"1 [cut: no unwind info]", 2}, {"3 [cut: missed by the samples]", 1}}));
}

TEST_F(Balancing, TimeWithACauseIsNeverSpreadOverTheSamples) {
    begin(1, "copy");
    sample(1, 1, 100);
    balance(1, 1, 20, WalkEnd::kInKernel);
    EXPECT_EQ(finish(), (Totals{{"1 [cut: no unwind info]", 400}, {"1 [kernel]", 20}}));
}

TEST_F(Balancing, AShortfallBeyondThreeDeviationsIsShown) {
    begin(1, "dodges_ticks");
    sample(1, 1, 100);
    balance(1, 1, 400, WalkEnd::kByChance);
    EXPECT_EQ(finish(),
              (Totals{{"1 [cut: no unwind info]", 520}, {"1 [cut: missed by the samples]", 280}}));
}

TEST_F(Balancing, AShortfallStaysInItsPhase) {
    begin(1, "phases");
    sample(1, 1, 100);
    balance(1, 1, 1, WalkEnd::kByChance);
    sample(1, 1, 100, WalkEnd::kBadUnwindInfo);
    balance(1, 1, 60, WalkEnd::kByChance);
    EXPECT_EQ(finish(),
              (Totals{{"1 [cut: no unwind info]", 400}, {"1 [cut: bad unwind info]", 460}}));
}

TEST_F(Balancing, ALongCallThatIsSampledLateChangesNothing) {
    begin(1, "fill");
    sample(1, 1, 50);
    balance(1, 1, 300, WalkEnd::kByChance);
    sample(1, 1, 100, WalkEnd::kBadUnwindInfo);
    balance(1, 1, -300, WalkEnd::kByChance);
    EXPECT_EQ(finish(),
              (Totals{{"1 [cut: no unwind info]", 200}, {"1 [cut: bad unwind info]", 400}}));
}

TEST_F(Balancing, StolenTimeComesOutOfTheSamples) {
    begin(1, "guest");
    sample(1, 1, 100);
    balance(1, 1, -100, WalkEnd::kInKernel);
    EXPECT_EQ(finish(), (Totals{{"1 [cut: no unwind info]", 300}}));
}

TEST_F(Balancing, TheRestOfTheSystemsTotalIsNotBlamedOnOneOfSeveralProcesses) {
    for (uint32_t pid : {1, 2}) {
        begin(pid, format("program {}", pid));
        sample(pid, pid, 100);
    }
    EXPECT_EQ(finish(900), (Totals{{"0 [cut: exiting, or too short to be seen]", 100},
                                   {"1 [cut: no unwind info]", 400},
                                   {"2 [cut: no unwind info]", 400}}));
}

TEST_F(Balancing, PausedTimeDoesNotComeBackAsTheRest) {
    begin(1, "region");
    sample(1, 1, 100);
    balance(1, 1, 500, WalkEnd::kPaused);
    EXPECT_EQ(finish(900), (Totals{{"1 [cut: no unwind info]", 400}}));
}

TEST_F(Balancing, ContextSwitchesGiveEachThreadItsKernelTime) {
    engines::CpuAccounts accounts(tracker, kTick, engines::CpuAccounts::Coverage::kUserMode);
    begin(1, "server");
    accounts.on_fork({1, 1, now});
    tracker.fork({1, 2, now}, 1, 1);
    accounts.on_fork({1, 2, now});
    accounts.on_switch({1, 2, now}, false);
    for (int i = 0; i < 50; i++) {
        sample(1, 2, 1);
        accounts.count({1, 2, now}, kTick);
    }
    accounts.on_switch({1, 2, now += 100 * kMillisecond}, true);
    accounts.on_switch({1, 1, now}, false);
    accounts.on_switch({1, 1, now += 40 * kMillisecond}, true);
    // The process's clock also has the cost of the four switches.
    accounts.settle_process(1, now += kSecond, 360 * kMillisecond);
    EXPECT_EQ(finish(),
              (Totals{{"1 [kernel]", 50}, {"2 [cut: no unwind info]", 200}, {"2 [kernel]", 110}}));
}

}  // namespace
}  // namespace sonde::test
