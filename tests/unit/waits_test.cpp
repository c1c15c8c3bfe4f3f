#include "decoders/perf/waits.hpp"

#include <numeric>

#include "engines/suspend/account.hpp"
#include "os/clock.hpp"
#include "profile/wall_time.hpp"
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

TEST_F(Waits, OneThatIsSeenStandsOnlyForUnseenOnesOfItsLength) {
    struct Source final : decoders::WaitSource {
        std::optional<tracking::RawStack> read(tracking::Moment /*moment*/,
                                               const tracking::AddressSpace& /*space*/) override {
            return tracking::RawStack{};
        }
        void forget(tracking::Moment /*moment*/) override {}
    } source;
    decoders::Waits polled(tracker, kMillisecond, &source);
    // Far ahead, so that each stack is read before its wait ends.
    Nanoseconds time = monotonic_now() + 3600 * kSecond;
    auto wait = [&](Nanoseconds length, bool is_seen) {
        polled.on_switch_out(at(time), false, 0);
        if (is_seen) polled.poll(time);
        polled.on_switch_in(at(time += length));
    };
    for (int turn = 0; turn < 10; turn++) {
        wait(100'000, false);
        wait(700'000, false);
    }
    wait(700'000, true);
    polled.finish(time);
    EXPECT_THAT(written(), testing::ElementsAre(11 * 700'000, 10 * 100'000));
}

TEST(WallTime, FitsIntoAThreadsLifeAtTheCostOfTheWaitsThatOverlapCpuTime) {
    profile::Profile whole{.metrics = {{"wall"}, {"cpu"}}};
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
    EXPECT_EQ(whole.threads[1].samples.values[1], busy.values[1]);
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
