#include "session/schedule.hpp"

#include "recordings.hpp"
#include "session/rate_limited_notes.hpp"

namespace sonde::test {
namespace {

using session::PeriodSchedule;

/// The seconds at which periods end, up to `last`.
std::vector<int64_t> rotations(FakeClock& clock, PeriodSchedule& schedule, int64_t last,
                               bool is_behind = false) {
    std::vector<int64_t> seconds;
    for (schedule.plan(is_behind); clock.elapsed() < last * kSecond;) {
        clock.sleep(kSecond);
        if (!schedule.is_due()) continue;
        if (schedule.rotates()) seconds.push_back(clock.elapsed() / kSecond);
        schedule.plan(is_behind);
    }
    return seconds;
}

TEST(Schedule, PeriodsCountFromTheOriginOrElseFromTheStart) {
    for (auto [origin, first] : {std::pair{FakeClock::kStart, 10}, {0, 13}}) {
        FakeClock clock;
        PeriodSchedule schedule(clock, 10 * kSecond, origin);
        clock.sleep(3 * kSecond);
        EXPECT_THAT(rotations(clock, schedule, 25), ElementsAre(first, first + 10));
    }
}

TEST(Schedule, ALateRotationShiftsNoLaterOneAndIsNotMadeUpFor) {
    FakeClock clock;
    PeriodSchedule schedule(clock, 10 * kSecond, 0);
    schedule.plan();
    clock.sleep(37 * kSecond);
    EXPECT_TRUE(schedule.is_due());
    EXPECT_THAT(rotations(clock, schedule, 50), ElementsAre(40, 50));
}

TEST(Schedule, PeriodsAreAtMostFourTimesAsLongWhileFinishingIsBehind) {
    FakeClock clock;
    PeriodSchedule schedule(clock, 10 * kSecond, 0);
    EXPECT_THAT(rotations(clock, schedule, 80, true), ElementsAre(40, 80));
    EXPECT_THAT(rotations(clock, schedule, 100), ElementsAre(90, 100));
}

TEST(Schedule, TheLastSliverOfADurationIsNoPeriod) {
    for (auto [rest, count] : {std::pair{kSecond / 2, 2U}, {2 * kSecond, 3U}}) {
        FakeClock clock;
        PeriodSchedule schedule(clock, 10 * kSecond, 0);
        schedule.stop_at(clock.now() + 30 * kSecond + rest);
        EXPECT_EQ(rotations(clock, schedule, 30).size(), count);
    }
}

TEST(Schedule, WithoutALengthNothingIsEverDue) {
    FakeClock clock;
    PeriodSchedule schedule(clock, 0, 0);
    EXPECT_THAT(rotations(clock, schedule, 1000), IsEmpty());
}

TEST(RateLimitedNotes, ANoteComesAgainAfterTenTimesAsManyAndTenMinutes) {
    FakeClock clock;
    Notes log;
    session::RateLimitedNotes notes(clock, log);
    for (int i = 1; i <= 20; i++) notes.note(format("lost: {}", counted(i, "sample")));
    notes.note("something else");
    EXPECT_THAT(log.lines, ElementsAre("lost: 1 sample", "something else"));
    for (int i = 0; i < 100; i++) {
        clock.sleep(600 * kSecond);
        notes.note("lost: 5 samples");
    }
    EXPECT_THAT(log.lines,
                ElementsAre(testing::_, testing::_, "lost: 5 samples (21 times so far)"));
}

}  // namespace
}  // namespace sonde::test
