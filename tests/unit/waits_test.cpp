#include "decoders/perf/waits.hpp"

#include <numeric>

#include "engines/suspend/account.hpp"
#include "os/clock.hpp"
#include "profile/building/wall_time.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

/// Above the kernel's limit, so that no real process is ever scanned in its place.
constexpr uint32_t kWaiter = 5'000'000;

struct Waits : testing::Test {
    Waits() { tracker.exec(at(0), "program"); }
    static tracking::Moment at(Nanoseconds time) { return {kWaiter, kWaiter, time}; }

    void block(Nanoseconds from, Nanoseconds until) {
        waits.on_stack(at(from), {});
        waits.on_switch_out(at(from), false, 0);
        waits.on_switch_in(at(until));
    }
    std::vector<Nanoseconds> written() const {
        std::vector<Nanoseconds> lengths;
        for (const auto& sample : log.all<journal::SampleEvent>()) lengths.push_back(sample.waited);
        return lengths;
    }

    EventLog log;
    tracking::Tracker tracker{log, {.interval = 100}};
    decoders::Waits waits{tracker, 100, nullptr};
};

TEST_F(Waits, ALongOneKeepsItsLengthAndShortOnesAddUpToIntervals) {
    block(1000, 1750);
    for (Nanoseconds time = 2000; time < 3000; time += 50) block(time, time + 10);
    EXPECT_THAT(written(), testing::ElementsAre(750, 100, 100));
}

TEST_F(Waits, BeingPreemptedGoesToTheNextSampleOnTheCpu) {
    waits.on_switch_out(at(1000), true, 0);
    waits.on_switch_in(at(1300));
    EXPECT_EQ(waits.take_delay(at(1400)), 300);
    EXPECT_EQ(waits.take_delay(at(1500)), 0);
    EXPECT_THAT(written(), testing::IsEmpty());
}

TEST_F(Waits, BeingPreemptedIsNotChargedToWhatRunsAfterAWait) {
    waits.on_switch_out(at(1000), true, 0);
    waits.on_switch_in(at(1300));
    block(1310, 2000);
    EXPECT_EQ(waits.take_delay(at(2100)), 0);
    waits.finish(2200);
    EXPECT_THAT(written(), testing::ElementsAre(690, 300));
}

/// Waits whose stacks are read from outside.
struct PolledWaits : Waits, decoders::WaitSource {
    enum class Poll : uint8_t { kNone, kReads, kFails };

    std::optional<tracking::RawStack> read(tracking::Moment /*moment*/,
                                           const tracking::AddressSpace& /*space*/) override {
        return next_poll == Poll::kReads ? std::optional(tracking::RawStack{}) : std::nullopt;
    }
    void forget(tracking::Moment /*moment*/) override {}
    void wait(Nanoseconds length, Poll poll) {
        next_poll = poll;
        polled.on_switch_out(at(time), false, 0);
        if (poll != Poll::kNone) polled.poll(time);
        polled.on_switch_in(at(time += length));
    }

    decoders::Waits polled{tracker, kMillisecond, this};
    Poll next_poll = Poll::kNone;
    /// Far ahead, so that each poll comes before its wait ends.
    Nanoseconds time = monotonic_now() + 3600 * kSecond;
};

TEST_F(PolledWaits, OneThatIsSeenStandsOnlyForUnseenOnesOfItsLength) {
    for (int turn = 0; turn < 10; turn++) {
        wait(100'000, Poll::kNone);
        wait(700'000, Poll::kNone);
    }
    wait(700'000, Poll::kReads);
    polled.finish(time);
    EXPECT_THAT(written(), testing::ElementsAre(11 * 700'000, 10 * 100'000));
}

TEST_F(PolledWaits, OneThatIsSeenDoesNotStandForThoseThatCannotBeRead) {
    for (Poll poll : {Poll::kNone, Poll::kNone, Poll::kFails, Poll::kNone, Poll::kReads})
        wait(100'000, poll);
    polled.finish(time);
    EXPECT_THAT(written(), testing::ElementsAre(100'000, 400'000));
}

struct WokenWaits : Waits {
    WokenWaits() {
        waits.expect_wake_ups();
        tracker.restart({.interval = 100, .has_waits = true, .explains_waits = true});
    }
    void wake(uint32_t tid, Nanoseconds time, uint32_t waker) {
        using enum decoders::WakeUp::Waker;
        waits.on_wake_up(tid, time, {waker != 0 ? kThread : kNobody, kWaiter, waker, 0x1000});
        waits.on_switch_in({kWaiter, tid, time + 200});
    }
    void wait(uint32_t tid, Nanoseconds time) {
        waits.on_stack({kWaiter, tid, time}, {}, {journal::WaitKind::kLock});
        waits.on_switch_out({kWaiter, tid, time}, false, 0);
    }
    /// The length and the culprit of each part.
    std::vector<std::pair<Nanoseconds, uint32_t>> blamed() const {
        std::vector<std::pair<Nanoseconds, uint32_t>> parts;
        for (const auto& part : log.all<journal::BlockEvent>())
            parts.emplace_back(part.weight, part.culprit);
        return parts;
    }
};

TEST_F(WokenWaits, ALateHolderIsBlamedOnlyForItsOwnTurn) {
    using testing::Pair;
    wait(21, 1000);
    wait(22, 2000);
    wake(21, 9000, 31);
    wake(22, 9500, 32);
    EXPECT_THAT(blamed(), testing::ElementsAre(Pair(8000, 31), Pair(7000, 31), Pair(500, 32)));
}

TEST_F(WokenWaits, ASignalLeavesTheBlameToWhoeverEndsTheWaitThatIsTakenUpAgain) {
    wait(21, 1000);
    waits.on_wake_up(21, 5000, {.waker = decoders::WakeUp::Waker::kSignal, .futex = 0x1000});
    waits.on_switch_in({kWaiter, 21, 5100});
    wait(21, 5200);
    wake(21, 9000, 31);
    EXPECT_THAT(blamed(), testing::ElementsAre(testing::Pair(8000, 31)));
}

TEST_F(WokenWaits, ATimeOutBlamesNobodyAndTheTimeAfterItIsSpentReady) {
    wait(21, 1000);
    wake(21, 9000, 0);
    EXPECT_THAT(blamed(), testing::IsEmpty());
    EXPECT_THAT(written(), testing::ElementsAre(8000, 200));
    EXPECT_EQ(log.all<journal::SampleEvent>().back().wait_kind, journal::WaitKind::kReady);
}

TEST(OwnerTrail, EachLookStandsForTheTimeAroundItAndProvesOnlyWhatWasSeen) {
    using testing::FieldsAre;
    tracking::OwnerTrail trail(100);
    for (auto [time, owner] : {std::pair{200, 7U}, {300, 7U}, {400, 8U}, {500, 0U}})
        trail.look({.kind = journal::WaitKind::kLock,
                    .owner = owner,
                    .follows_owner = true,
                    .is_contended = owner != 0},
                   time);
    EXPECT_THAT(trail.take_rest(900), testing::ElementsAre(FieldsAre(100, 250, 7, 200, 200, true),
                                                           FieldsAre(250, 350, 7, 200, 300, true),
                                                           FieldsAre(350, 450, 8, 400, 400, true)));
}

TEST(OwnerTrail, ALongTurnTakesFewParts) {
    tracking::OwnerTrail trail(0);
    for (Nanoseconds time = 100; time <= 100'000; time += 100)
        trail.look({.kind = journal::WaitKind::kLock, .owner = 7, .follows_owner = true}, time);
    std::vector<tracking::Blame> parts = trail.take_rest(100'050);
    ASSERT_LT(parts.size(), 12U);
    EXPECT_EQ(parts.back().held_until, 100'000);
    EXPECT_EQ(parts.back().end, 100'050);
}

TEST(HandoverLog, AnOwnerIsKnownToHaveHeldItsLockOnlySinceTheLastSwitch) {
    decoders::HandoverLog log;
    for (Nanoseconds time : {1000, 1950, 5000}) log.add(time);
    std::vector<tracking::Blame> parts{{1000, 2500, 7, 2000, 2000},
                                       {2500, 3500, 7, 3000, 3000},
                                       {3500, 4500, 8, 4000, 4000, false},
                                       {4500, 5500, 8, 4400, 5200}};
    log.bound(parts, 800);
    std::vector<Nanoseconds> starts(parts.size());
    std::ranges::transform(parts, starts.begin(), &tracking::Blame::held_from);
    EXPECT_THAT(starts, testing::ElementsAre(1950, 2900, 3999, 5000));
}

TEST(Account, AShortWaitBetweenWorkGetsItsShareFromPolls) {
    // Each cycle has 200 of work, 400 of a short wait, 200 of work, and 2300 of a long wait.
    constexpr Nanoseconds kCycle = 3100;
    constexpr Nanoseconds kGap = 1009;
    constexpr int kPolls = 31'000;
    engines::suspend::Account account({}, 0);
    Nanoseconds in_short_wait = 0;
    for (Nanoseconds time = kGap; time < kPolls * kGap; time += kGap) {
        Nanoseconds phase = time % kCycle;
        if (phase < 200 || (phase >= 600 && phase < 800)) continue;
        debugger::Activity now{time / kCycle * 400 + (phase < 600 ? 200 : 400)};
        Nanoseconds waited = account.take_polled_wait(now, time, kGap, kGap);
        in_short_wait += phase < 600 ? waited : 0;
    }
    EXPECT_NEAR(static_cast<double>(in_short_wait) / (kPolls * kGap), 400.0 / kCycle, 0.003);
}

TEST(WallTime, FitsIntoAThreadsLifeAtTheCostOfTheWaitsThatOverlapCpuTime) {
    profile::Profile whole{.metrics = {{"wall"}, {.name = "cpu", .interval = 50}}};
    whole.recording.duration = 3000;
    // For 1000 ns, each 100 have 70 of CPU time and 40 of waiting. Then it sleeps for 2000.
    profile::Samples busy{.values = {{}, {}}};
    auto add = [&](Nanoseconds time, int64_t wall, int64_t cpu) {
        busy.time.push_back(time);
        busy.values[0].push_back(wall);
        busy.values[1].push_back(cpu);
    };
    for (Nanoseconds time = 0; time < 1000; time += 100) {
        add(time + 70, 70, 70);
        add(time + 100, 40, 0);
    }
    add(3000, 2000, 0);
    whole.threads.push_back({.samples = busy});
    add(3000, 230, 230);
    whole.threads.push_back({.samples = busy});
    profile::fit_waits_into_lives(whole);
    for (const profile::Thread& thread : whole.threads) {
        const std::vector<int64_t>& wall = thread.samples.values[0];
        EXPECT_EQ(std::accumulate(wall.begin(), wall.end(), int64_t{0}), 3000);
    }
    EXPECT_EQ(whole.threads[0].samples.values[0].back(), 2000);
    // CPU time that is reported late does not shorten the long wait either.
    EXPECT_EQ(whole.threads[1].samples.values[0].end()[-2], 2000);
    EXPECT_EQ(whole.threads[1].samples.values[1], busy.values[1]);
}

TEST(WallTime, OfASampleThatOutweighsItsThreadGoesToThreadsWithoutOne) {
    profile::Profile whole{.metrics = {{"wall"}, {.name = "cpu", .interval = 1000}}};
    whole.processes.resize(2);
    whole.threads.push_back(
        {.end = 300, .samples = {.time = {200}, .stack = {7}, .values = {{1000}, {1000}}}});
    for (Index process : {0, 1, 0, 0})
        whole.threads.push_back({.process = process, .end = 400, .samples = {.values = {{}, {}}}});
    profile::fit_waits_into_lives(whole);
    profile::share_wall_time_of_short_threads(whole);
    std::vector<int64_t> walls;
    for (const profile::Thread& thread : whole.threads) {
        walls.push_back(thread.samples.time.empty() ? 0 : thread.samples.values[0].at(0));
        EXPECT_THAT(thread.samples.stack, testing::Each(7U));
    }
    EXPECT_THAT(walls, testing::ElementsAre(300, 400, 0, 300, 0));
}

TEST_F(Waits, OneWithoutAStackSaysSo) {
    waits.on_switch_out(at(1000), false, 0);
    waits.finish(1600);
    EXPECT_THAT(written(), testing::ElementsAre(600));
    EXPECT_EQ(log.all<journal::FrameEvent>().at(0).value, raw(journal::WalkEnd::kWaitUnseen));
}

TEST(Account, CountsEveryMomentOnceInAnyOrderOfLooks) {
    check_property([] {
        debugger::Activity now{70, 30, 1};
        engines::suspend::Account account(now, 1000);
        Nanoseconds time = 1000;
        Nanoseconds counted = 0;
        for (uint8_t step : *rc::gen::arbitrary<std::vector<uint8_t>>()) {
            time += step;
            if (step % 5 == 0) now.cpu += step;
            if (step % 5 == 1) now.delay += step;
            if (step % 5 == 2) counted += account.take_cpu(now) + account.take_delay(now, time);
            if (step % 5 == 3) counted += account.take_wait(now, time);
        }
        RC_ASSERT(counted + account.take_cpu(now) + account.take_wait(now, time) == time - 1000);
    });
}

}  // namespace
}  // namespace sonde::test
