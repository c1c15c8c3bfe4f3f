#include "engines/perf/engine.hpp"

#include "machine.hpp"
#include "os/clock.hpp"
#include "profile/building/builder.hpp"
#include "sonde/perf/builder.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Above the kernel's limit, so that no real process is ever scanned in its place.
constexpr uint32_t kPid = 5'000'000;

struct Engine : testing::Test, Feedback {
    void note(std::string_view message) override { notes += message; }

    Result<engines::PerfEvents> open(double rate = 1000) {
        return engines::open_perf_events({1, rate}, kernel, *this);
    }
    void start(double rate = 1000) {
        engine.emplace(must(open(rate)), tracker, kernel);
        exec(0, 1, "first");
    }

    void change(int cpu, uint64_t time, RecordBytes& record) {
        kernel.find(cpu, true).write(record.halves(kPid, kPid).word(time).done());
    }
    void exec(int cpu, uint64_t time, std::string_view name) {
        change(cpu, time,
               RecordBytes(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC)
                   .halves(kPid, kPid)
                   .text(name));
    }
    void map(int cpu, uint64_t time, std::string_view path) {
        change(cpu, time,
               RecordBytes(PERF_RECORD_MMAP2)
                   .halves(kPid, kPid)
                   .word(0x1000)
                   .word(0x1000)
                   .word(0)
                   .word(0)
                   .word(9)
                   .word(0)
                   .word(0)
                   .text(path));
    }
    void task(uint32_t type, uint64_t time, uint32_t pid) {
        change(0, time, RecordBytes(type).halves(pid, kPid).halves(pid, kPid).word(time));
    }
    void sample(int cpu, uint64_t time, uint32_t pid = kPid, uint64_t period = 0) {
        RecordBytes record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
        record.halves(pid, pid).word(time);
        if (period != 0) record.word(period);
        if ((kernel.find(cpu, false).attributes.sample_type & PERF_SAMPLE_CALLCHAIN) != 0)
            record.word(0);
        record.word(PERF_SAMPLE_REGS_ABI_64);
        for (int i = 0; i < std::popcount(kernel.find(cpu, false).attributes.sample_regs_user); i++)
            record.word(0x1010);
        kernel.find(cpu, false).write(record.word(0).done());
    }

    /// "PROCESS:LEAF" for each sample, by thread.
    std::vector<std::string> finish() {
        engine->stop();
        profile::Builder builder;
        for (const journal::Event& event : log.events) builder.write(event);
        result = apply_symbols(must(builder.finish()));
        std::vector<std::string> samples;
        for (const profile::Thread& thread : result.threads) {
            for (Index stack : thread.samples.stack) {
                samples.push_back(result.processes[thread.process].name + ":" +
                                  result.function_name(result.function_of(stack)));
            }
        }
        return samples;
    }
    uint64_t losses(journal::LossCause cause) const { return result.recording.losses[raw(cause)]; }

    Machine kernel;
    std::string notes;
    EventLog log;
    tracking::Tracker tracker{log, {.interval = kMillisecond}};
    std::optional<engines::PerfEngine> engine;
    profile::Profile result;
};

TEST_F(Engine, UsesTheCpuClockWithoutCountersAndLeavesOutTheKernelWithoutPermission) {
    engines::PerfEvents events = must(open());
    const perf_event_attr& attributes = kernel.find(1, false).attributes;
    EXPECT_EQ(attributes.config, PERF_COUNT_SW_CPU_CLOCK);
    EXPECT_EQ(attributes.sample_period, 1'000'000U);
    EXPECT_FALSE(events.samples_kernel);
    EXPECT_EQ(notes, "");
}

TEST_F(Engine, UsesCyclesAndTheKernelWhereItCan) {
    kernel.cpus_with_counters = 2;
    kernel.is_root = true;
    engines::PerfEvents events = must(open());
    EXPECT_EQ(kernel.find(1, false).attributes.type, PERF_TYPE_HARDWARE);
    EXPECT_TRUE(events.samples_kernel);
}

TEST_F(Engine, FallsToTheClockIfOneCoreLacksCyclesOrTheCounterStandsStill) {
    kernel.is_root = true;
    kernel.cpus_with_counters = 1;
    engines::PerfEvents events = must(open());
    EXPECT_EQ(kernel.find(0, false).attributes.type, PERF_TYPE_SOFTWARE);
    kernel.cpus_with_counters = 2;
    kernel.cycles_per_microsecond = 0;
    EXPECT_EQ(must(open()).cycle_time, 0);
}

TEST_F(Engine, UsesTheClockWhereCyclesCannotBeTurnedIntoTime) {
    kernel.cpus_with_counters = 2;
    EXPECT_EQ(must(open()).cycle_time, 0) << "without the kernel";
    kernel.is_root = true;
    engines::PerfOptions system{.scope = engines::PerfScope::kSystem};
    EXPECT_EQ(must(engines::open_perf_events(system, kernel, *this)).cycle_time, 0);
}

TEST_F(Engine, WeighsCycleSamplesByTheClockSpeedOfTheirCpu) {
    kernel.cpus_with_counters = 2;
    kernel.is_root = true;
    start();
    sample(0, 10, kPid, 2'000'000);
    engine->poll(-1, 0);
    kernel.find(0, false).reading.raw_count = 40'000'000;
    kernel.find(0, false).reading.time_running = 10 * kMillisecond;
    engine->measure_cpu_time();
    sample(0, 20, kPid, 2'000'000);
    sample(1, 30, kPid, 1000);
    finish();
    EXPECT_THAT(result.threads[0].samples.values[0], ElementsAre(1'000'000, 500'000, 500));
}

TEST_F(Engine, WeighsAChosenEventByItsPeriodAndKeepsWhatTheSamplesMiss) {
    engines::PerfOptions options{1};
    options.event = {"page-faults",
                     perf::Builder::software(PERF_COUNT_SW_PAGE_FAULTS).frequency(1).attributes()};
    engine.emplace(must(engines::open_perf_events(options, kernel, *this)), tracker, kernel);
    EXPECT_EQ(kernel.find(0, false).attributes.sample_freq, 1000U);
    exec(0, 1, "first");
    sample(0, 10, kPid, 30);
    sample(1, 20, kPid, 12);
    kernel.find(0, false).reading.raw_count = 100;
    finish();
    Index faults = result.metric_named("page-faults");
    EXPECT_THAT(result.threads[0].samples.values[faults], ElementsAre(30, 12));
    EXPECT_THAT(result.threads.back().samples.values[faults], ElementsAre(58));
}

TEST_F(Engine, RunsOnAKernelWithoutBuildIdsOrLostCounts) {
    kernel.is_old = true;
    engines::PerfEvents events = must(open());
    EXPECT_FALSE(kernel.find(0, true).attributes.build_id);
}

TEST_F(Engine, FitsSixtyFourCpusIntoTheDefaultAllowanceWithoutShrinkingTheCopyBelow32K) {
    kernel.files[Machine::kOnlineCpus] = "0-63";
    kernel.lockable = size_t{64} * 516 * kKiB;
    EXPECT_GE(must(open()).stack_copy, 32 * kKiB);
    kernel.lockable = size_t{64} * 110 * kKiB;
    EXPECT_EQ(must(open()).stack_copy, 16 * kKiB);
    EXPECT_THAT(notes, HasSubstr("only 16 KiB of stack"));
    kernel.lockable = 0;
    EXPECT_THAT(error_of(open()), HasSubstr("ulimit -l"));
}

TEST_F(Engine, WeightsFollowTheRateThatTheKernelAllows) {
    kernel.files["/proc/sys/kernel/perf_event_max_sample_rate"] = "2000";
    start(10'000);
    sample(0, 10);
    finish();
    EXPECT_THAT(notes, HasSubstr("1500 Hz"));
    EXPECT_EQ(result.threads[0].samples.values[0][0],
              kernel.find(0, false).attributes.sample_period);
}

TEST_F(Engine, SamplesGoToTheLibraryOfTheirTimeWhicheverRingTheyCameIn) {
    start();
    map(1, 10, "/gone/a.so");
    map(0, 30, "/gone/b.so");
    sample(0, 20);
    sample(1, 25);
    sample(1, 40);
    EXPECT_THAT(finish(), ElementsAre("first:a.so+0x10", "first:a.so+0x10", "first:b.so+0x10"));
}

TEST_F(Engine, MergesAnyInterleavingInTimeOrder) {
    kernel.files[Machine::kOnlineCpus] = "0-3";
    start();
    uint64_t time = 10;
    check_property([&] {
        for (int cpu : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 4)))
            sample(cpu, time++);
        engine->poll(-1, 0);
    });
    auto samples = log.all<journal::SampleEvent>();
    EXPECT_EQ(samples.size(), time - 10);
    EXPECT_TRUE(std::ranges::is_sorted(samples, {}, &journal::SampleEvent::time));
}

TEST_F(Engine, AReusedPidGetsNeitherTheOldNameNorTheOldMappings) {
    start();
    map(0, 10, "/gone/a.so");
    task(PERF_RECORD_FORK, 20, kPid + 1);
    sample(0, 30, kPid + 1);
    task(PERF_RECORD_EXIT, 40, kPid + 1);
    exec(0, 50, "second");
    task(PERF_RECORD_FORK, 60, kPid + 1);
    sample(0, 70, kPid + 1);
    EXPECT_THAT(finish(), ElementsAre("first:a.so+0x10", "second:[unknown]"));
}

TEST_F(Engine, NamesStopWhereMappingRecordsWereLostBeforeTheKernelHasSaidSo) {
    start();
    sample(0, 5000);
    while (kernel.find(0, true).reading.lost == 0) map(0, 10, "/gone/a.so");
    sample(0, 6000);
    EXPECT_THAT(finish(), ElementsAre("first:[unknown]", "first:[unknown]"));
    EXPECT_EQ(losses(journal::LossCause::kMappingRecords), 1U);
    EXPECT_EQ(result.function_name(result.function_of(0)), "[cut: mappings lost]");
}

TEST_F(Engine, DoesNotBlameARingThatWasNeverFull) {
    start();
    kernel.find(0, false).reading.lost = 2;
    finish();
    EXPECT_EQ(losses(journal::LossCause::kRingFull), 0U);
    EXPECT_EQ(losses(journal::LossCause::kSkipped), 2U);
}

TEST_F(Engine, CountsLostAndThrottledOnceEachAndKeepsMappingsMeanwhile) {
    start();
    Machine::Event& samples = kernel.find(0, false);
    samples.write(RecordBytes(PERF_RECORD_THROTTLE).word(2).word(0).word(0).word(0).word(2).done());
    samples.write(
        RecordBytes(PERF_RECORD_UNTHROTTLE).word(3).word(0).word(0).word(0).word(3).done());
    while (samples.reading.lost < 3) sample(0, 5);
    map(0, 10, "/gone/a.so");
    engine->poll(-1, 0);
    while (samples.reading.lost < 5) sample(0, 20);
    EXPECT_EQ(finish().back(), "first:a.so+0x10");
    EXPECT_EQ(losses(journal::LossCause::kRingFull), 5U);
    EXPECT_EQ(losses(journal::LossCause::kThrottled), 1U);
    EXPECT_EQ(losses(journal::LossCause::kMappingRecords), 0U);
}

TEST(LateMarker, StaysWithItsThreadThoughThatHasEnded) {
    // Above the kernel's limit, so that it is no real process.
    constexpr uint32_t kOwner = 5'000'000;
    EventLog log;
    tracking::Tracker tracker{log, {.interval = 100}};
    tracker.exec({kOwner, kOwner, 0}, "program");
    tracker.fork({kOwner, kOwner + 1, 100}, kOwner, kOwner);
    tracker.exit({kOwner, kOwner + 1, 300});
    uint32_t ended = log.all<journal::ThreadEvent>().back().id;
    tracker.mark({kOwner, kOwner + 1, 200}, {}, "");
    EXPECT_EQ(log.all<journal::MarkerEvent>().at(0).thread, ended);
}

}  // namespace
}  // namespace sonde::test
