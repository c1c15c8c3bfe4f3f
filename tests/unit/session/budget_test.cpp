#include "session/budget.hpp"

#include "os/environment.hpp"
#include "recordings.hpp"

namespace sonde::test {
namespace {

/// A profiler whose cost follows its rate.
struct Spender {
    explicit Spender(double percent = 1, Nanoseconds period = 0)
        : budget(clock, percent, period, 0) {}

    /// Returns its share of the machine in those seconds, in percent.
    double run(int seconds, double percent_at_full_rate) {
        Nanoseconds before = used;
        double percent = kSecond / 100.0 * cpu_count();
        for (int i = 0; i < seconds; i++) {
            used += static_cast<Nanoseconds>(percent_at_full_rate * percent / budget.divisor());
            clock.sleep(kSecond);
            budget.update(used, 1024.0 / budget.divisor());
        }
        return static_cast<double>(used - before) / percent / seconds;
    }

    FakeClock clock;
    session::Budget budget;
    Nanoseconds used = 0;
};

TEST(Budget, HoldsOnAverageAndGivesTheRateBack) {
    for (double demand : {1.2, 3.0, 50.0}) {
        Spender spender;
        spender.run(60, demand);
        EXPECT_THAT(spender.run(600, demand), testing::AllOf(testing::Gt(0.45), testing::Le(1.02)));
        spender.run(60, 0.3);
        EXPECT_EQ(spender.budget.divisor(), 1);
    }
}

TEST(Budget, ABurstThatHasBeenSavedUpForChangesNothing) {
    Spender spender;
    for (int period = 0; period < 10; period++) {
        spender.run(9, 0.1);
        spender.run(1, 8);
        EXPECT_EQ(spender.budget.divisor(), 1);
    }
}

TEST(Budget, LongPeriodsSaveUpForALargerBurst) {
    auto divisor_after_burst = [](Nanoseconds period) {
        Spender spender(1, period);
        spender.run(59, 0);
        spender.run(1, 50);
        return spender.budget.divisor();
    };
    EXPECT_EQ(divisor_after_burst(60 * kSecond), 1);
    EXPECT_GT(divisor_after_burst(0), 1);
}

TEST(Budget, TheRateStaysAtOneHertzOrMore) {
    Spender spender;
    spender.run(100, 1e6);
    EXPECT_EQ(spender.budget.divisor(), 1024);
}

TEST(Budget, TheRateFallsOnceASecondToAQuarterAtMost) {
    FakeClock clock;
    session::Budget budget(clock, 1, 0, 0);
    clock.sleep(kSecond - 1);
    EXPECT_FALSE(budget.update(1000 * kSecond, 1000));
    clock.sleep(1);
    EXPECT_TRUE(budget.update(1000 * kSecond, 1000));
    EXPECT_EQ(budget.divisor(), 4);
}

TEST(Budget, ZeroIsNoLimit) {
    Spender spender(0);
    spender.run(100, 90);
    EXPECT_EQ(spender.budget.divisor(), 1);
}

}  // namespace
}  // namespace sonde::test
