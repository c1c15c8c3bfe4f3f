#include "import/perf_data/perf_data.hpp"
#include "perf_data_writer.hpp"
#include "profile/costs.hpp"
#include "stacks.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using perf::Builder;
using perf::RecordBytes;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

struct Import : testing::Test {
    Import() {
        writer.add_event(Builder::software(PERF_COUNT_SW_CPU_CLOCK)
                             .frequency(1000)
                             .sample(PERF_SAMPLE_CALLCHAIN));
    }

    /// As from a regular file if `is_seekable`, else as from a pipe.
    Result<> read(Bytes bytes, bool is_seekable = true) {
        File file = must(File::in_memory("perf.data"));
        must(file.write(bytes));
        MemoryInput input(bytes);
        Feedback silent;
        SONDE_ASSIGN(auto imported,
                     perf_data::read(input, is_seekable ? &file : nullptr, options, silent));
        result = apply_symbols(std::move(imported.raw_profile));
        return {};
    }
    std::vector<std::string> stacks() const { return stacks_of(result); }
    int64_t total(std::string_view metric) const {
        return thread_weight(result.threads.at(0), must(find_metric(result, metric)));
    }

    PerfDataWriter writer;
    perf_data::Options options;
    profile::Profile result;
};

TEST_F(Import, SamplesGoToTheLibraryOfTheirTimeWhereverRecordsHaveToWait) {
    std::vector<std::string> expected;
    for (uint64_t round = 0; round < 50; round++) {
        // One CPU's ring has the samples. The other's has their mapping, and is copied a round
        // late.
        for (uint64_t i = 1; i < 4; i++) writer.sample(0, 100 * round + 10 + i, {.ip = 0x1010});
        if (round > 0) writer.map(100 * (round - 1) + 5, format("/gone/{}.so", round - 1));
        writer.finish_round();
        expected.insert(expected.end(), 3, format("[cut: no call graph];{}.so+0x10", round));
    }
    writer.map(4905, "/gone/49.so");
    PerfDataWriter packed = writer;
    packed.compress();
    for (uint64_t backlog_size : {uint64_t{0}, uint64_t{200}, kMiB}) {
        options.backlog_size = backlog_size;
        for (const Buffer& bytes :
             {writer.as_file(), writer.as_pipe(), packed.as_file(), packed.as_pipe()}) {
            for (bool is_seekable : {true, false}) {
                must(read(bytes, is_seekable));
                ASSERT_EQ(stacks(), expected);
            }
        }
    }
}

TEST_F(Import, AFileCutAnywhereGivesTheSamplesThatItHolds) {
    for (uint64_t time = 1; time <= 5; time++) writer.sample(0, time, {});
    Buffer whole = writer.as_file();
    size_t record_size = writer.records.size() / 5;
    size_t start = whole.size() - 26 - writer.records.size();
    for (size_t size = 0; size < whole.size(); size++) {
        Result<> status = read(Bytes(whole).first(size));
        ASSERT_EQ(!!status, size >= start) << size;
        if (!status) continue;
        EXPECT_EQ(stacks().size(), std::min<size_t>((size - start) / record_size, 5));
        EXPECT_THAT(result.recording.warnings, Contains(HasSubstr("cut short")));
    }
    must(read(whole));
    EXPECT_THAT(result.recording.warnings, testing::IsEmpty());
}

TEST_F(Import, DamageIsReportedAndWhatCameBeforeIsKept) {
    writer.sample(0, 1, {});
    append(writer.records, RecordBytes(PERF_RECORD_SAMPLE).word(1).done());
    append(writer.records, RecordBytes(55).word(1).done());
    append(writer.records, RecordBytes(71).word(24).done());
    append(writer.records, Buffer(24));
    writer.sample(0, 2, {});
    append(writer.records, Buffer(16));
    writer.sample(0, 3, {});
    must(read(writer.as_pipe()));
    EXPECT_EQ(stacks().size(), 2U);
    EXPECT_THAT(result.recording.warnings,
                ElementsAre(HasSubstr("1 record too short"), HasSubstr("damaged at byte"),
                            HasSubstr("trace of instructions")));
}

TEST_F(Import, WhatItCannotReadIsRefusedWithTheCause) {
    EXPECT_THAT(error_of(read(as_bytes({"2ELIFREP\0\0\0\0\0\0\0\x10", 16}))),
                HasSubstr("big-endian"));
    EXPECT_THAT(error_of(read(PerfDataWriter().as_pipe())), HasSubstr("describes no event"));
    for (int i = 0; i < 100'000; i++) writer.finish_round();
    writer.compress();
    EXPECT_THAT(error_of(read(writer.as_pipe())), HasSubstr("records for each byte"));
    writer.compress();
    EXPECT_THAT(error_of(read(writer.as_pipe())), HasSubstr("within compressed ones"));
    EXPECT_FALSE(perf_data::recognizes("PERFILE2_reader;main 12\n"));
}

TEST_F(Import, AChainEndsAtTheFirstAddressThatIsNoCode) {
    writer.map(1, "/gone/a.so");
    writer.sample(0, 2, {.callchain = {PERF_CONTEXT_USER, 0x1010, 0x1021, 0x7777, 0x1031}});
    std::vector<uint64_t> deepest(128, 0x1011);
    deepest[0] = PERF_CONTEXT_USER;
    writer.sample(0, 3, {.callchain = deepest});
    must(read(writer.as_file()));
    EXPECT_THAT(stacks(), ElementsAre("[cut: no frame pointer];a.so+0x20;a.so+0x10",
                                      testing::StartsWith("[cut: too many frames]")));
}

TEST_F(Import, AnotherCpusRegistersAreNotUnwoundAsOurs) {
    writer.add_event(Builder::hardware(PERF_COUNT_HW_CPU_CYCLES)
                         .sample_user_registers(0x1ff)
                         .sample_user_stack(8));
    writer.map(1, "/gone/a.so");
    writer.sample(1, 2, {.ip = 0x1010, .user_registers = std::vector<uint64_t>(9, 0x1020)});
    must(read(writer.as_file("riscv64")));
    EXPECT_THAT(stacks(), ElementsAre("[cut: unsupported instruction set];a.so+0x10"));
}

TEST_F(Import, CyclesWithContextSwitchesGiveTimeToo) {
    writer = {};
    writer.add_event(Builder::hardware(PERF_COUNT_HW_CPU_CYCLES).frequency(1000).track_switches());
    writer.map(1, "/gone/a.so");
    writer.change_cpu(10 * kMillisecond, false);
    writer.sample(0, 11 * kMillisecond, {.period = 3000});
    writer.change_cpu(12 * kMillisecond, true);
    writer.change_cpu(42 * kMillisecond, false);
    writer.sample(0, 43 * kMillisecond, {.period = 5000});
    must(read(writer.as_file()));
    EXPECT_EQ(std::tuple(total("cycles"), total("cpu"), total("wall")),
              std::tuple(8000, 3 * kMillisecond, 33 * kMillisecond));
}

TEST_F(Import, EventsBeyondTheLimitAreCountedAndNamesStayDistinct) {
    for (size_t event = 1; event <= journal::kMaxCounters + 2; event++) {
        writer.add_event(Builder::raw(event / 2));
        writer.sample(event, event, {});
    }
    must(read(writer.as_pipe()));
    EXPECT_EQ(total("r1") + total("r1#2"), 2);
    EXPECT_THAT(result.recording.warnings,
                ElementsAre("2 samples of events beyond the first 60 are left out"));
}

TEST_F(Import, AClockFiresNoMoreOftenThanTheKernelAllows) {
    writer = {};
    writer.add_event(Builder::software(PERF_COUNT_SW_CPU_CLOCK).period(1000));
    writer.sample(0, 1, {.period = 1000});
    must(read(writer.as_pipe()));
    EXPECT_EQ(total("cpu"), 10'000);
}

/// Without user code.
Builder in_kernel(Builder event) {
    event.attributes().exclude_user = true;
    return event;
}

TEST_F(Import, ClocksForUserCodeAndTheKernelAddUpButNoneCountsTwice) {
    writer = {};
    Builder clock = Builder::software(PERF_COUNT_SW_CPU_CLOCK).frequency(1000);
    writer.add_event(Builder(clock).user_only());
    writer.add_event(in_kernel(clock));
    for (size_t event : {0, 1}) writer.sample(event, 1 + event, {.period = 100'000 + event});
    must(read(writer.as_pipe()));
    EXPECT_EQ(total("cpu"), 200'001);
    EXPECT_TRUE(result.recording.samples_kernel);
    writer.add_event(Builder::software(PERF_COUNT_SW_TASK_CLOCK).frequency(1000));
    writer.sample(2, 3, {.period = 190'000});
    must(read(writer.as_pipe()));
    EXPECT_EQ(total("cpu"), 190'000);
}

TEST_F(Import, CyclesOfEachKindOfCoreAddUp) {
    writer = {};
    for (uint64_t pmu : {8, 4}) {
        Builder cycles = Builder::hardware(PERF_COUNT_HW_CPU_CYCLES).frequency(1000);
        cycles.attributes().config |= pmu << 32;
        writer.add_event(cycles);
    }
    writer.sample(0, 1, {.period = 300});
    writer.sample(1, 2, {.period = 5000});
    must(read(writer.as_pipe()));
    EXPECT_EQ(total(""), 5300);
}

TEST_F(Import, SwitchesShowTheKernelsTimeThatAClockLeavesOut) {
    writer = {};
    writer.add_event(
        Builder::software(PERF_COUNT_SW_CPU_CLOCK).frequency(1000).user_only().track_switches());
    writer.map(1, "/gone/a.so");
    writer.change_cpu(10 * kMillisecond, false);
    writer.sample(0, 11 * kMillisecond, {.period = kMillisecond});
    writer.change_cpu(61 * kMillisecond, true);
    must(read(writer.as_file()));
    // Up to one interval may still lead to a sample.
    EXPECT_EQ(total("cpu"), 50 * kMillisecond);
}

TEST_F(Import, LostSamplesStayInTheTotalsOfTheirEvents) {
    writer.add_event(Builder::software(PERF_COUNT_SW_PAGE_FAULTS).period(7));
    writer.map(1, "/gone/a.so");
    writer.add(2, RecordBytes(PERF_RECORD_LOST).word(1).word(2));
    for (uint64_t time : {3, 4, 5}) writer.sample(0, time, {.period = kMillisecond});
    writer.sample(1, 6, {.period = 7});
    writer.add(7, RecordBytes(PERF_RECORD_LOST).word(1).word(40));
    writer.add(8, RecordBytes(PERF_RECORD_LOST_SAMPLES).word(46));
    must(read(writer.as_pipe()));
    EXPECT_EQ(total("cpu"), (2 + 3 + 30 + 3) * kMillisecond);
    EXPECT_EQ(total("page-faults"), (1 + 10 + 1) * 7);
    EXPECT_THAT(stacks(), Contains("[cut: no room for the sample]"));
}

TEST_F(Import, TheTimeOfAThrottledClockStaysInTheTotals) {
    auto add = [&](uint32_t type, uint64_t time) {
        writer.add(time, RecordBytes(type).word(time).word(1).word(1));
    };
    writer.sample(0, 1, {.period = kMillisecond});
    add(PERF_RECORD_THROTTLE, 2);
    add(PERF_RECORD_UNTHROTTLE, 2 + 3 * kMillisecond);
    // The thread has slept meanwhile.
    add(PERF_RECORD_THROTTLE, kSecond);
    add(PERF_RECORD_UNTHROTTLE, 2 * kSecond);
    must(read(writer.as_pipe()));
    EXPECT_EQ(total("cpu"), (1 + 3) * kMillisecond);
    EXPECT_THAT(stacks(), Contains("[cut: sampling was throttled]"));
}

TEST_F(Import, ALossThatPerfRepeatsAtTheEndCountsOnce) {
    writer.add(1, RecordBytes(PERF_RECORD_LOST).word(1).word(7));
    writer.add(2, RecordBytes(PERF_RECORD_LOST_SAMPLES).word(9));
    must(read(writer.as_pipe()));
    EXPECT_EQ(result.recording.losses[raw(journal::LossCause::kRingFull)], 7U);
    EXPECT_EQ(result.recording.losses[raw(journal::LossCause::kSkipped)], 2U);
}

}  // namespace
}  // namespace sonde::test
