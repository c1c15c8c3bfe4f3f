#include "sonde/perf.hpp"
#include "sonde/perf/fake_kernel.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace perf;
using testing::HasSubstr;
using Call = FakeKernel::Call;

Builder faults() { return Builder::software(PERF_COUNT_SW_PAGE_FAULTS).user_only(); }
Builder cycles() { return Builder::hardware(PERF_COUNT_HW_CPU_CYCLES).user_only(); }

struct PerfCounter : testing::Test {
    PerfCounter() { kernel.has_counters = true; }
    Error refusal(const Builder& event, const Scope& scope = {}) {
        auto counter = Counter::open(event, scope, kernel);
        return counter ? Error{"no error"} : counter.error();
    }
    FakeKernel kernel;
};

TEST_F(PerfCounter, CountsOnlyWhileEnabledWithOneCallForEachStep) {
    Counter counter = must(Counter::open(faults(), {}, kernel));
    FakeKernel::Event& event = kernel.events[0];
    event.advance(1, 1);
    EXPECT_THAT(error_of(must(counter.read()).value()), HasSubstr("not enabled"));
    must(counter.enable());
    event.advance(20, 100);
    must(counter.reset());
    event.advance(7, 100);
    must(counter.disable());
    event.advance(1, 1);
    EXPECT_EQ(must(must(counter.read()).value()), 7U);
    EXPECT_EQ(kernel.calls,
              (std::map<Call, size_t>{{Call::kOpen, 1}, {Call::kControl, 2}, {Call::kRead, 3}}));
}

TEST_F(PerfCounter, AGroupTakesOneCallForEachStepAndIsScaledAsAWhole) {
    Group group = must(Group::open({cycles(), faults(), cycles()}, {}, kernel));
    must(group.enable());
    for (FakeKernel::Event& event : kernel.events) event.advance(5, 5000);
    must(group.reset());
    for (FakeKernel::Event& event : kernel.events) event.advance(100 * event.reading.id, 1000, 250);
    must(group.disable());
    for (FakeKernel::Event& event : kernel.events) event.advance(5, 5);
    std::vector<Reading> readings = must(group.read());
    ASSERT_EQ(readings.size(), 3U);
    for (size_t i = 0; i < 3; i++) EXPECT_EQ(must(readings[i].value()), 400 * (i + 1));
    EXPECT_EQ(kernel.calls,
              (std::map<Call, size_t>{{Call::kOpen, 3}, {Call::kControl, 2}, {Call::kRead, 2}}));
    EXPECT_THAT(error_of(group.read(std::span(readings).first(2))), HasSubstr("has 3 members"));
    EXPECT_EQ(group.leaders()[0].read().error().cause, Cause::kInvalid);
}

TEST_F(PerfCounter, AGroupThatNeverRanSaysSo) {
    Group group = must(Group::open({cycles().pinned(), cycles()}, {}, kernel));
    must(group.enable());
    for (FakeKernel::Event& event : kernel.events) event.advance(0, 1000, 0);
    for (const Reading& reading : must(group.read())) {
        EXPECT_EQ(reading.value().error().cause, Cause::kNeverRan);
        EXPECT_THAT(error_of(reading.value()), HasSubstr("no room"));
    }
    kernel.fail_next(Call::kRead, 0);
    EXPECT_EQ(group.read().error().cause, Cause::kNeverRan);
    EXPECT_THAT(error_of(Group::open({}, {}, kernel)), HasSubstr("needs an event"));
}

TEST(PerfReading, ScalesWithoutOverflowAndOverAStretch) {
    EXPECT_EQ(must(Reading{uint64_t{1} << 62, 3'000'000'000, 1'000'000'000}.value()),
              uint64_t{3} << 62);
    EXPECT_EQ(must(Reading{uint64_t{1} << 62, 1000, 1}.value()), UINT64_MAX);
    EXPECT_EQ(must(Reading{0, 10, 10}.value()), 0U);
    EXPECT_EQ(must((Reading{110, 1100, 1020} - Reading{100, 1000, 1000}).value()), 50U);
}

TEST_F(PerfCounter, AProcessIsTheSumOfItsThreadsAndNoneCountsTwice) {
    struct Growing : FakeKernel {
        int open(const perf_event_attr& attributes, int pid, int cpu, int group,
                 unsigned long flags) override {
            files["/proc/7/task/9/stat"] = "";
            return pid == 8 ? -ESRCH : FakeKernel::open(attributes, pid, cpu, group, flags);
        }
    } growing;
    growing.files["/proc/7/task/7/stat"] = growing.files["/proc/7/task/8/stat"] = "";
    Counter counter = must(Counter::open(faults(), Scope::process(7), growing));
    Group group = must(Group::open({faults(), faults()}, Scope::process(7), growing));
    must(counter.enable());
    must(group.enable());
    // The first try's event is closed, since thread 9 may have inherited it.
    EXPECT_FALSE(growing.events[0].is_open);
    for (FakeKernel::Event& event : growing.events) {
        EXPECT_TRUE(event.attributes.inherit);
        event.advance(event.target.pid, 1);
    }
    EXPECT_EQ(must(counter.read()).raw_count, 7U + 9);
    EXPECT_EQ(must(group.read())[1].raw_count, 7U + 9);
    growing.fail_next(Call::kRead, EIO);
    EXPECT_EQ(counter.read().error().code, EIO);
    growing.fail_next(Call::kControl, EACCES);
    EXPECT_EQ(counter.disable().error().cause, Cause::kPermission);
    EXPECT_FALSE(growing.events[2].is_enabled);
    EXPECT_EQ(refusal(faults(), Scope::process(7)).cause, Cause::kNoTarget);
    EXPECT_EQ(refusal(faults(), Scope::thread(-1)).cause, Cause::kNoTarget);
}

TEST_F(PerfCounter, NoThreadThatIsBornDuringTheOpeningIsMissed) {
    struct Spawning : FakeKernel {
        int open(const perf_event_attr& attributes, int pid, int cpu, int group,
                 unsigned long flags) override {
            if (pid == 7) files["/proc/7/task/" + std::to_string(++newest) + "/stat"] = "";
            return FakeKernel::open(attributes, pid, cpu, group, flags);
        }
        int poll(std::span<pollfd> /*descriptors*/, int /*timeout_ms*/) override {
            if (are_brief) files.erase("/proc/7/task/" + std::to_string(newest) + "/stat");
            return 0;
        }
        int newest = 7;
        bool are_brief = true;
    } spawning;
    spawning.files["/proc/7/task/7/stat"] = "";
    EXPECT_EQ(must(Counter::open(faults(), Scope::process(7), spawning)).events().size(), 1U);
    spawning.are_brief = false;
    EXPECT_THAT(error_of(Counter::open(faults(), Scope::process(7), spawning)),
                HasSubstr("starts threads so often"));
}

TEST_F(PerfCounter, CpusAndCgroups) {
    kernel.files["/sys/fs/cgroup/web/cgroup.procs"] = "";
    EXPECT_THAT(refusal(faults(), Scope::cpu(1)).message, HasSubstr("perf_event_paranoid=0"));
    kernel.is_root = true;
    kernel.descriptors_left = 10;
    std::vector<std::tuple<bool, int, bool>> targets;
    for (const Scope& scope : {Scope::cpu(1), Scope::all_cpus(),
                               Scope::cgroup("/sys/fs/cgroup/web"), Scope::thread(5).on_cpu(0)})
        must(Counter::open(faults(), scope, kernel));
    targets.reserve(kernel.events.size());
    for (const auto& event : kernel.events)
        targets.emplace_back(event.target.pid == -1, event.target.cpu, event.target.is_cgroup);
    EXPECT_EQ(targets, (decltype(targets){{true, 1, false},
                                          {true, 0, false},
                                          {true, 1, false},
                                          {false, 0, true},
                                          {false, 1, true},
                                          {false, 0, false}}));
    EXPECT_EQ(kernel.descriptors_left, 10U);
    EXPECT_THAT(refusal(faults(), Scope::cpu(2)).message, HasSubstr("CPU 2 is not online"));
    EXPECT_EQ(refusal(faults(), Scope::cgroup("/nowhere")).cause, Cause::kNoTarget);
    kernel.fail_next(Call::kOpen, EBADF);
    EXPECT_THAT(refusal(faults(), Scope::cgroup("/sys/fs/cgroup/web")).message,
                HasSubstr("perf_event controller"));
}

TEST_F(PerfCounter, AThreadsTimeOnOtherCpusIsNotScaledFor) {
    Counter counter = must(Counter::open(faults(), Scope::this_thread().on_cpu(1), kernel));
    Group group = must(Group::open({faults()}, Scope::this_thread().on_cpu(1), kernel));
    for (FakeKernel::Event& event : kernel.events) event.reading = {7, 1000, 100};
    EXPECT_EQ(must(must(counter.read()).value()), 7U);
    EXPECT_EQ(must(must(group.read())[0].value()), 7U);
}

TEST_F(PerfCounter, EachErrorNumberHasItsCause) {
    using enum Cause;
    for (const auto& [code, cause, text] : std::vector<std::tuple<int, Cause, std::string>>{
             {E2BIG, kUnsupported, "too old"},
             {EACCES, kPermission, "another user's"},
             {EBADF, kOther, "Bad file"},
             {EBUSY, kBusy, "to itself"},
             {EFAULT, kOther, "Bad address"},
             {EINTR, kOther, "Interrupted"},
             {EINVAL, kInvalid, "these settings"},
             {EMFILE, kDescriptors, "ulimit -n"},
             {ENFILE, kDescriptors, "in system"},
             {ENODEV, kUnsupported, "no counters"},
             {ENOENT, kUnsupported, "no counters"},
             {ENOMEM, kOther, "memory"},
             {ENOSPC, kBusy, "breakpoints"},
             {EOPNOTSUPP, kUnsupported, "cannot sample"},
             {EOVERFLOW, kInvalid, "max_stack"},
             {EPERM, kPermission, "SELinux"},
             {ESRCH, kNoTarget, "no such thread"}}) {
        kernel.fail_next(Call::kOpen, code);
        Error error = refusal(faults());
        EXPECT_EQ(std::pair(error.code, error.cause), std::pair(code, cause));
        EXPECT_THAT(error.message,
                    testing::AllOf(testing::StartsWith("page-faults: "), HasSubstr(text)));
    }
    kernel.fail_next(Call::kOpen, EINVAL);
    EXPECT_THAT(refusal(Builder::breakpoint(Access::kRead, 1).user_only()).message,
                HasSubstr("aligned"));
    Event leader = must(Event::open(cycles().attributes(), {}, kernel));
    for (int code : {EINVAL, E2BIG}) {
        kernel.fail_next(Call::kOpen, code);
        EXPECT_THAT(error_of(Event::open(cycles().attributes(), {}, kernel, &leader)),
                    HasSubstr("group"));
    }
}

TEST_F(PerfCounter, RefusalsOfOneNumberAreToldApart) {
    EXPECT_THAT(refusal(Builder::software(PERF_COUNT_SW_PAGE_FAULTS)).message,
                HasSubstr("is 2. Leave out the kernel (:u)"));
    EXPECT_THAT(refusal(Builder::software(PERF_COUNT_SW_CONTEXT_SWITCHES)).message,
                HasSubstr("is 2. Run as root"));
    kernel.files[FakeKernel::kParanoid] = "3";
    EXPECT_EQ(refusal(faults()).cause, Cause::kParanoid);
    EXPECT_THAT(refusal(faults()).message,
                HasSubstr("is 3. Run as root or with CAP_SYS_ADMIN, or try: sudo sysctl "
                          "kernel.perf_event_paranoid=2"));
    EXPECT_THAT(refusal(Builder::tracepoint(1).sample(PERF_SAMPLE_RAW)).message,
                HasSubstr("paranoid=-1"));
    for (int code : {EPERM, EACCES, ENOSYS}) {
        kernel.filter_error = code;
        EXPECT_EQ(refusal(faults()).cause, Cause::kSeccomp);
    }
    kernel.files.erase(FakeKernel::kParanoid);
    EXPECT_THAT(refusal(faults()).message, HasSubstr("CONFIG_PERF_EVENTS"));
}

struct PerfUserSpace : PerfCounter {
    PerfUserSpace() {
        must(counter.enable());
        kernel.events[0].advance(5, 10);
        page.cap_user_rdpmc = true;
        page.index = 3;
        page.pmc_width = 48;
        page.offset = 1000;
        page.time_enabled = page.time_running = 400;
        kernel.hardware_counter = [](uint32_t number) { return number == 2 ? 23 : 0; };
    }
    uint64_t count() { return must(counter.read()).raw_count; }
    ThreadCounter counter = must(ThreadCounter::open(cycles(), kernel));
    perf_event_mmap_page& page = *kernel.events[0].page();
};

TEST_F(PerfUserSpace, AddsTheHardwaresSignedValueWithoutASystemCall) {
    EXPECT_EQ(count(), 1023U);
    kernel.hardware_counter = [](uint32_t) { return 0xffff'ffff'fff6; };
    EXPECT_EQ(count(), 990U);
    page.pmc_width = 64;
    EXPECT_EQ(count(), 1000 + 0xffff'ffff'fff6U);
    EXPECT_EQ(kernel.calls[Call::kRead], 0U);
    must(counter.reset());
    EXPECT_EQ(count(), 1000 + 0xffff'ffff'fff6U - 5);
}

TEST_F(PerfUserSpace, BringsTheTimesUpToDateAndScales) {
    page.cap_user_time = true;
    page.time_running = 100;
    // Half a nanosecond for each cycle. The plain product would overflow.
    page.time_shift = 31;
    page.time_mult = 1U << 30;
    page.time_offset = -(uint64_t{1} << 59);
    kernel.hardware_clock = (uint64_t{1} << 60) + 400;
    Reading reading = must(counter.read());
    EXPECT_EQ(std::tuple(reading.time_enabled, reading.time_running, must(reading.value())),
              std::tuple(600U, 300U, 2046U));
    page.cap_user_time_short = true;
    page.time_cycles = uint64_t{1} << 60;
    page.time_mask = UINT32_MAX;
    kernel.hardware_clock = 600;
    EXPECT_EQ(must(counter.read()).time_enabled, 700U);
}

TEST_F(PerfUserSpace, StartsAgainIfTheKernelHasWrittenThePageMeanwhile) {
    int tries = 0;
    kernel.hardware_counter = [&](uint32_t) {
        if (++tries < 3) {
            page.lock += 2;
            page.offset += 1000;
        }
        return 1;
    };
    EXPECT_EQ(count(), 3001U);
    EXPECT_EQ(tries, 3);
    page.lock++;
    EXPECT_EQ(count(), 5U);
}

TEST_F(PerfUserSpace, FallsBackToTheSystemCall) {
    std::thread([&] { EXPECT_EQ(count(), 5U); }).join();
    page.time_running = 100;
    EXPECT_EQ(count(), 5U);
    page.time_running = 400;
    page.index = 0;
    EXPECT_EQ(count(), 5U);
    page.index = 3;
    page.cap_user_rdpmc = false;
    EXPECT_EQ(count(), 5U);
    kernel.lockable = 0;
    EXPECT_FALSE(must(ThreadCounter::open(cycles(), kernel)).read_in_user_space());
    EXPECT_EQ(ThreadCounter::open(cycles().inherit(), kernel).error().cause, Cause::kInvalid);
}

}  // namespace
}  // namespace sonde::test
