#include "sonde/perf.hpp"
#include "sonde/perf/fake_kernel.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using namespace perf;

constexpr uint64_t kIdentity = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                               PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
constexpr Layout kLayout{
    .sample_type = kIdentity, .read_format = PERF_FORMAT_ID, .sample_id_all = true};
constexpr Origin kOrigin{71, 72, 73, 74, 75, 76};

Record view(const Buffer& bytes, size_t split) {
    SplitBytes all{Bytes(bytes).first(split), Bytes(bytes).subspan(split)};
    return {all.load<perf_event_header>(0), all};
}

auto tie(const Origin& o) { return std::tuple(o.pid, o.tid, o.time, o.id, o.stream_id, o.cpu); }

template <class T>
std::vector<T> all_of(SplitArray<T> values) {
    return {values.begin(), values.end()};
}

/// Decodes it with the wrap at every offset, and compares what `describe` makes of it.
template <class Kind, class Describe, class... Values>
void expect(RecordBytes record, Describe describe, const Values&... values) {
    Buffer bytes = record.trailer(kOrigin, kLayout).done();
    for (size_t split = 0; split <= bytes.size(); split++) {
        ASSERT_EQ(describe(std::get<Kind>(decode(view(bytes, split), kLayout))),
                  std::tuple(values...))
            << split;
        ASSERT_EQ(tie(origin_of(view(bytes, split), kLayout)), tie(kOrigin));
        ASSERT_EQ(time_of(view(bytes, split), kLayout), kOrigin.time);
    }
}

TEST(PerfRecord, MappingsOfAllThreeKinds) {
    auto start = [](uint32_t type, uint16_t misc) {
        return RecordBytes(type, misc).halves(1, 2).word(3).word(4).word(5);
    };
    expect<Mapping>(
        start(PERF_RECORD_MMAP, PERF_RECORD_MISC_MMAP_DATA).text("/a b"),
        [](auto m) {
            return std::tuple(m.pid, m.tid, m.start, m.size, m.file_offset, m.executable,
                              m.path.text());
        },
        1U, 2U, 3U, 4U, 5U, false, "/a b");
    expect<Mapping>(
        start(PERF_RECORD_MMAP2, 0).halves(6, 7).word(8).word(9).halves(10, 11).text("/lib/b.so"),
        [](auto m) {
            return std::tuple(m.major, m.minor, m.inode, m.inode_generation, m.protection, m.flags,
                              m.executable, m.path.text());
        },
        6U, 7U, 8U, 9U, 10U, 11U, true, "/lib/b.so");
    expect<Mapping>(
        start(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID)
            .halves(3, 0xcc00aa)
            .word(1)
            .word(1)
            .word(5)
            .text("12345678"),
        [](auto m) { return std::tuple(m.build_id.text(), m.inode, m.path.text()); },
        std::string("\xaa\0\xcc", 3), 0U, "12345678");
}

TEST(PerfRecord, ThoseOfThreads) {
    expect<Name>(
        RecordBytes(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC).halves(1, 2).text("make"),
        [](auto n) { return std::tuple(n.pid, n.tid, n.by_exec, n.name.text()); }, 1U, 2U, true,
        "make");
    auto task = [](Task t) { return std::tuple(t.pid, t.parent_pid, t.tid, t.parent_tid, t.time); };
    expect<Fork>(RecordBytes(PERF_RECORD_FORK).halves(1, 2).halves(3, 4).word(5), task, 1U, 2U, 3U,
                 4U, 5U);
    expect<Exit>(RecordBytes(PERF_RECORD_EXIT).halves(1, 2).halves(3, 4).word(5), task, 1U, 2U, 3U,
                 4U, 5U);
    auto change = [](Switch s) { return std::tuple(s.out, s.preempted, s.other_pid, s.other_tid); };
    expect<Switch>(RecordBytes(PERF_RECORD_SWITCH,
                               PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT),
                   change, true, true, 0U, 0U);
    expect<Switch>(RecordBytes(PERF_RECORD_SWITCH_CPU_WIDE).halves(8, 9), change, false, false, 8U,
                   9U);
    expect<Namespaces>(
        RecordBytes(PERF_RECORD_NAMESPACES).halves(1, 2).word(2).word(3).word(4).word(5).word(6),
        [](auto n) {
            return std::tuple(n.pid, n.tid, n.links.size(), n.links[0].dev, n.links[1].ino);
        },
        1U, 2U, 2U, 3U, 6U);
    expect<Cgroup>(
        RecordBytes(PERF_RECORD_CGROUP).word(1).text("/web"),
        [](auto c) { return std::tuple(c.id, c.path.text()); }, 1U, "/web");
    expect<Read>(
        RecordBytes(PERF_RECORD_READ).halves(1, 2).word(3).word(4),
        [](auto r) {
            return std::tuple(r.pid, r.tid, r.readings.size(), r.readings[0].raw_count,
                              r.readings[0].id);
        },
        1U, 2U, 1U, 3U, 4U);
    expect<DeferredCallchain>(
        RecordBytes(22).word(1).word(2).word(3).word(4),
        [](auto d) { return std::tuple(d.cookie, all_of(d.callchain)); }, 1U,
        std::vector<uint64_t>{3, 4});
}

TEST(PerfRecord, ThoseOfLosses) {
    expect<Lost>(
        RecordBytes(PERF_RECORD_LOST).word(1).word(2),
        [](auto l) { return std::tuple(l.id, l.count); }, 1U, 2U);
    expect<LostSamples>(
        RecordBytes(PERF_RECORD_LOST_SAMPLES).word(1), [](auto l) { return std::tuple(l.count); },
        1U);
    auto throttle = [](Throttle t) { return std::tuple(t.stopped, t.time, t.id, t.stream_id); };
    expect<Throttle>(RecordBytes(PERF_RECORD_THROTTLE).word(1).word(2).word(3), throttle, true, 1U,
                     2U, 3U);
    expect<Throttle>(RecordBytes(PERF_RECORD_UNTHROTTLE).word(1).word(2).word(3), throttle, false,
                     1U, 2U, 3U);
}

TEST(PerfRecord, ThoseOfTracesAndTheKernelsCode) {
    expect<Aux>(
        RecordBytes(PERF_RECORD_AUX).word(1).word(2).word(3),
        [](auto a) { return std::tuple(a.offset, a.size, a.flags); }, 1U, 2U, 3U);
    expect<AuxHardwareId>(
        RecordBytes(PERF_RECORD_AUX_OUTPUT_HW_ID).word(1), [](auto a) { return std::tuple(a.id); },
        1U);
    expect<TraceStart>(
        RecordBytes(PERF_RECORD_ITRACE_START).halves(1, 2),
        [](auto t) { return std::tuple(t.pid, t.tid); }, 1U, 2U);
    expect<KernelSymbol>(
        RecordBytes(PERF_RECORD_KSYMBOL).word(1).halves(2, 0x40003).text("bpf_prog"),
        [](auto k) { return std::tuple(k.address, k.size, k.type, k.flags, k.name.text()); }, 1U,
        2U, 3, 4, "bpf_prog");
    expect<BpfProgram>(
        RecordBytes(PERF_RECORD_BPF_EVENT).halves(0x20001, 3).bytes(as_bytes("tagtagta")),
        [](auto b) { return std::tuple(b.type, b.flags, b.id, b.tag.text()); }, 1, 2, 3U,
        "tagtagta");
    expect<TextPoke>(
        RecordBytes(PERF_RECORD_TEXT_POKE).word(1).bytes(as_bytes({"\2\0\3\0abcde", 9})),
        [](auto p) { return std::tuple(p.address, p.old_bytes.text(), p.new_bytes.text()); }, 1U,
        "ab", "cde");
}

TEST(PerfRecord, UnknownTypesAreNoErrorAndShortRecordsAre) {
    for (uint32_t type = 0; type < 100; type++) {
        Decoded decoded = decode(view(RecordBytes(type).done(), 0), kLayout);
        EXPECT_EQ(std::holds_alternative<Unknown>(decoded), type == 0 || type > 22) << type;
        EXPECT_EQ(std::holds_alternative<Malformed>(decoded), type != 0 && type <= 22) << type;
    }
    Buffer endless = RecordBytes(PERF_RECORD_SAMPLE).word(uint64_t{1} << 61).done();
    for (uint64_t field :
         {PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_READ, PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_AUX})
        EXPECT_TRUE(std::holds_alternative<Malformed>(
            decode(view(endless, 0), {field, PERF_FORMAT_GROUP})));
    Buffer bare = RecordBytes(PERF_RECORD_LOST).word(1).word(2).done();
    EXPECT_EQ(tie(origin_of(view(bare, 0), {kIdentity})), tie({}));
    EXPECT_EQ(time_of(view(bare, 0), {kIdentity}), 0U);
    EXPECT_THROW(RecordBytes(1).text(std::string(65536, 'x')).done(), std::length_error);
}

/// Every word is typed out here in the order of perf_output_sample() in the kernel.
TEST(PerfRecord, ASampleWithEveryField) {
    Layout layout{((uint64_t{1} << 25) - 1) & ~uint64_t{PERF_SAMPLE_WEIGHT_STRUCT},
                  0x1f,
                  PERF_SAMPLE_BRANCH_HW_INDEX | 1U << 19,
                  0b101,
                  false,
                  0b10};
    RecordBytes record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_EXACT_IP);
    record.word(1).word(2).halves(3, 4).word(5).word(6).word(1).word(7).halves(8, 0).word(9);
    for (uint64_t word : {2, 10, 11, 12, 13, 14, 15, 16, 17, /* chain */ 2, 18, 19})
        record.word(word);
    record.halves(4, 20);
    for (uint64_t word : {1,
                          21,
                          22,
                          23,
                          0,
                          24,
                          /* registers */ 2,
                          25,
                          26,
                          /* stack */ 16,
                          27,
                          28,
                          8,
                          29,
                          30,
                          31,
                          /* registers */ 1,
                          32,
                          33,
                          34,
                          35,
                          36,
                          /* aux */ 8,
                          37})
        record.word(word);
    Buffer bytes = record.done();
    for (size_t split = 0; split <= bytes.size(); split++) {
        auto s = std::get<Sample>(decode(view(bytes, split), layout));
        Reading first = s.readings[0];
        Reading second = s.readings[1];
        std::vector<uint64_t> seen{s.id,
                                   s.ip,
                                   s.pid,
                                   s.tid,
                                   s.time,
                                   s.address,
                                   s.stream_id,
                                   s.cpu,
                                   s.period,
                                   second.time_enabled,
                                   second.time_running,
                                   first.raw_count,
                                   first.id,
                                   first.lost,
                                   second.raw_count,
                                   second.id,
                                   second.lost,
                                   s.callchain[0],
                                   s.callchain[1],
                                   s.raw.load<uint32_t>(0),
                                   s.branch_index,
                                   s.branches[0].from,
                                   s.branches[0].to,
                                   s.branch_counters[0],
                                   *s.user_registers.get(0),
                                   *s.user_registers.get(2),
                                   s.user_stack.load<uint64_t>(0),
                                   28,
                                   s.weight.full,
                                   s.data_source.val,
                                   s.transaction,
                                   *s.interrupt_registers.get(1),
                                   s.physical_address,
                                   s.cgroup,
                                   s.data_page_size,
                                   s.code_page_size,
                                   s.aux.load<uint64_t>(0)};
        for (size_t i = 0; i < seen.size(); i++) ASSERT_EQ(seen[i], i + 1) << "split at " << split;
        ASSERT_EQ(std::tuple(s.user_stack.size(), s.readings.size(), s.in_kernel, s.is_exact,
                             s.interrupt_registers.abi),
                  std::tuple(8U, 2U, true, true, 1U));
        ASSERT_FALSE(s.user_registers.get(1) || s.user_registers.get(64));
    }
}

TEST(PerfRecord, AnyCombinationOfFieldsComesBackAndAnyShorterRecordIsMalformed) {
    check_property(
        [] {
            auto number = [] { return *rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()); };
            auto words = [&](uint64_t count) {
                return *rc::gen::container<std::vector<uint64_t>>(count,
                                                                  rc::gen::arbitrary<uint64_t>());
            };
            auto blob = [&](uint64_t size) {
                return *rc::gen::container<Buffer>(size, rc::gen::arbitrary<uint8_t>());
            };
            Layout layout{number() % (1 << 25),
                          number() % 32,
                          number() & (PERF_SAMPLE_BRANCH_HW_INDEX | 1U << 19),
                          number(),
                          false,
                          number()};
            uint64_t branches = number() % 3;
            FakeSample in{number(),
                          {1, 2, number(), number(), number(), 3},
                          number(),
                          number(),
                          number() % 2 == 0,
                          std::vector<Reading>(1 + number() % 3, {number(), 4, 5, 6, 7}),
                          words(number() % 5),
                          blob(4 + number() % 3 * 8),
                          number(),
                          std::vector<perf_branch_entry>(branches, {.from = 8, .to = 9}),
                          words(branches),
                          words(number() % 2 * std::popcount(layout.user_registers)),
                          blob(number() % 40),
                          number(),
                          number(),
                          number(),
                          words(number() % 2 * std::popcount(layout.interrupt_registers)),
                          number(),
                          number(),
                          number(),
                          number(),
                          blob(number() % 3 * 8)};
            Buffer bytes = in.encode(layout);
            Record record = view(bytes, number() % bytes.size());
            auto out = std::get<Sample>(decode(record, layout));
            auto check = [&]<class T>(uint64_t field, const T& seen,
                                      const std::type_identity_t<T>& given) {
                RC_ASSERT(seen == ((layout.sample_type & field) != 0 ? given : T{}));
            };
            auto copy = [](SplitBytes part) { return all_of(SplitArray<uint8_t>{part}); };
            check(PERF_SAMPLE_IP, out.ip, in.ip);
            check(PERF_SAMPLE_TID, out.tid, 2);
            check(PERF_SAMPLE_TIME, out.time, in.origin.time);
            check(PERF_SAMPLE_ADDR, out.address, in.address);
            check(PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, out.id, in.origin.id);
            check(PERF_SAMPLE_STREAM_ID, out.stream_id, in.origin.stream_id);
            check(PERF_SAMPLE_CPU, out.cpu, 3);
            check(PERF_SAMPLE_PERIOD, out.period, in.period);
            check(PERF_SAMPLE_READ, out.readings.size(),
                  (layout.read_format & PERF_FORMAT_GROUP) != 0 ? in.readings.size() : 1);
            check(PERF_SAMPLE_READ, out.readings[out.readings.size() - 1].raw_count,
                  in.readings.back().raw_count);
            check(PERF_SAMPLE_CALLCHAIN, all_of(out.callchain), in.callchain);
            check(PERF_SAMPLE_RAW, copy(out.raw), in.raw);
            check(PERF_SAMPLE_BRANCH_STACK, out.branches.size(), branches);
            check(PERF_SAMPLE_REGS_USER, all_of(out.user_registers.values), in.user_registers);
            check(PERF_SAMPLE_STACK_USER, copy(out.user_stack), in.user_stack);
            check(PERF_SAMPLE_WEIGHT_TYPE, uint64_t{out.weight.full}, in.weight);
            check(PERF_SAMPLE_DATA_SRC, uint64_t{out.data_source.val}, in.data_source);
            check(PERF_SAMPLE_TRANSACTION, out.transaction, in.transaction);
            check(PERF_SAMPLE_REGS_INTR, all_of(out.interrupt_registers.values),
                  in.interrupt_registers);
            check(PERF_SAMPLE_PHYS_ADDR, out.physical_address, in.physical_address);
            check(PERF_SAMPLE_CGROUP, out.cgroup, in.cgroup);
            check(PERF_SAMPLE_DATA_PAGE_SIZE, out.data_page_size, in.data_page_size);
            check(PERF_SAMPLE_CODE_PAGE_SIZE, out.code_page_size, in.code_page_size);
            check(PERF_SAMPLE_AUX, copy(out.aux), in.aux);
            RC_ASSERT(tie(origin_of(record, layout)) ==
                      tie({out.pid, out.tid, out.time, out.id, out.stream_id, out.cpu}));
            RC_ASSERT(time_of(record, layout) == out.time);
            record.bytes = record.bytes.slice(0, bytes.size() - 1);
            RC_ASSERT(std::holds_alternative<Malformed>(decode(record, layout)));
        },
        500);
}

static_assert(std::ranges::forward_range<SplitArray<uint64_t>>);

}  // namespace
}  // namespace sonde::test
