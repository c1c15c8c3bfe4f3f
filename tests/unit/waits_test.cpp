#include "decoders/perf/waits.hpp"

#include "engines/suspend/account.hpp"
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
