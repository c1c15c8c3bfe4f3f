#include "../support.hpp"
#include "profile/building/builder.hpp"
#include "profile/costs.hpp"

namespace sonde::test::blocking {
namespace {

using journal::WaitKind;
using testing::ElementsAre;

/// Three threads, whose ids are their tids less 1, and stacks of one and of two frames.
struct Blocking : testing::Test {
    static constexpr Nanoseconds kMs = kMillisecond;

    Blocking() {
        builder.write(
            journal::RecordingEvent{.interval = kMs, .has_waits = true, .explains_waits = true});
        builder.write(journal::ProcessEvent{0, 1, "program"});
        for (uint32_t id = 0; id < 3; id++)
            builder.write(journal::ThreadEvent{id, 0, id + 1, "thread", 0, kSecond});
        builder.write(journal::FrameEvent{journal::FrameKind::kUnknown});
        builder.write(journal::StackEvent{});
        builder.write(journal::StackEvent{0, 0});
    }
    void work(uint32_t tid, Nanoseconds from, Nanoseconds until) {
        for (Nanoseconds time = from + kMs / 2; time < until; time += kMs)
            builder.write(journal::SampleEvent{tid - 1, time, 1, kMs});
    }
    void wait(uint32_t tid, WaitKind kind, Nanoseconds from, Nanoseconds until, uint32_t culprit) {
        builder.write(journal::SampleEvent{
            .thread = tid - 1, .time = until, .waited = until - from, .wait_kind = kind});
        builder.write(journal::BlockEvent{tid - 1, 0, kind, from, until, until - from, culprit});
    }
    void glimpse(uint32_t tid, Nanoseconds time, Nanoseconds weight, uint32_t culprit) {
        builder.write(journal::BlockEvent{tid - 1, 0, WaitKind::kLock, time - kMs / 10, time,
                                          weight, culprit, true});
    }
    /// In milliseconds, for each thread.
    std::vector<Nanoseconds> charges() {
        profile::Profile whole = apply_symbols(must(builder.finish()));
        std::vector<Nanoseconds> sums(whole.threads.size());
        for (const profile::Thread& thread : whole.threads)
            sums[thread.tid - 1] = thread_weight(thread, whole.metric_named("blocking")) / kMs;
        return sums;
    }

    profile::Builder builder;
};

TEST_F(Blocking, ASampleIsChargedOnceForEachThreadThatWaitsAtItsInstant) {
    work(1, 0, 100 * kMs);
    wait(2, WaitKind::kLock, 10 * kMs, 30 * kMs, 1);
    wait(3, WaitKind::kLock, 20 * kMs, 50 * kMs, 1);
    EXPECT_THAT(charges(), ElementsAre(50, 0, 0));
}

TEST_F(Blocking, AHolderThatWaitsItselfIsChargedTheOverlap) {
    work(1, 0, 100 * kMs);
    wait(2, WaitKind::kLock, 0, 100 * kMs, 1);
    wait(3, WaitKind::kLock, 60 * kMs, 90 * kMs, 2);
    EXPECT_THAT(charges(), ElementsAre(100, 30, 0));
}

TEST_F(Blocking, AThreadThatWaitsForDataToPassOnPassesTheBlameOn) {
    work(1, 0, 80 * kMs);
    wait(2, WaitKind::kPipe, 0, 80 * kMs, 1);
    work(2, 80 * kMs, 100 * kMs);
    wait(3, WaitKind::kPipe, 0, 100 * kMs, 2);
    EXPECT_THAT(charges(), ElementsAre(160, 20, 0));
}

TEST_F(Blocking, TimeThatTheCulpritsSamplesDoNotShowStaysWithTheWaiter) {
    work(1, 0, 40 * kMs);
    wait(2, WaitKind::kJoin, 0, 100 * kMs, 1);
    wait(3, WaitKind::kLock, 0, 5 * kMs, 0);
    EXPECT_THAT(charges(), ElementsAre(40, 60, 5));
}

TEST_F(Blocking, AGlimpseWithASampleStandsForThoseWithoutOne) {
    work(1, 0, 100 * kMs);
    glimpse(2, 10 * kMs, 3 * kMs, 1);
    glimpse(2, 20 * kMs + kMs / 2, 4 * kMs, 1);
    glimpse(2, 30 * kMs, 5 * kMs, 1);
    profile::Profile whole = apply_symbols(must(builder.finish()));
    const profile::Samples& samples = whole.threads.at(0).samples;
    std::vector<std::pair<Nanoseconds, int64_t>> charged;
    for (size_t row = 0; row < samples.time.size(); row++) {
        if (int64_t time = samples.values[whole.metric_named("blocking")][row])
            charged.emplace_back(samples.time[row], time);
    }
    EXPECT_THAT(charged, ElementsAre(testing::Pair(20 * kMs + kMs / 2, 12 * kMs)));
}

TEST_F(Blocking, SamplesThatAreOnlyNearAGlimpseAreNotBlamed) {
    work(1, 0, 100 * kMs);
    for (Nanoseconds time = kMs; time <= 20 * kMs; time += kMs) glimpse(2, time, kMs, 1);
    EXPECT_THAT(charges(), ElementsAre(0, 20, 0));
}

TEST_F(Blocking, JoinsOfThreadsTooShortForSamplesKeepTheirTime) {
    for (Nanoseconds time = 0; time < 20 * kMs; time += kMs)
        wait(2, WaitKind::kJoin, time, time + kMs, 1);
    EXPECT_THAT(charges(), ElementsAre(0, 20, 0));
}

TEST_F(Blocking, AWaitForAChildProcessBlamesNobody) {
    work(1, 0, 100 * kMs);
    wait(2, WaitKind::kChild, 0, 100 * kMs, 1);
    EXPECT_THAT(charges(), ElementsAre(0, 0, 0));
}

}  // namespace
}  // namespace sonde::test::blocking
