#include "fake_kernel.hpp"
#include "sonde/perf/event.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using testing::HasSubstr;

perf::Event open_software_event(FakeKernel& kernel) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.exclude_kernel = true;
    return must(perf::Event::open(attributes, {0, 0}, kernel));
}

perf::Record view(const Buffer& bytes, size_t split) {
    perf::SplitBytes all{Bytes(bytes).first(split), Bytes(bytes).subspan(split)};
    return {all.load<perf_event_header>(0), all};
}

TEST(Ring, GivesBackWhatFitInOrderAndCountsTheRest) {
    check_property([] {
        FakeKernel kernel;
        perf::Event event = open_software_event(kernel);
        must(event.map_ring(FakeKernel::kPage));
        std::deque<Buffer> expected;
        uint64_t reported = 0;
        for (uint8_t step : *rc::gen::container<std::vector<uint8_t>>(
                 300, rc::gen::resize(100, rc::gen::arbitrary<uint8_t>()))) {
            if (step % 16 != 0) {
                RecordBytes record(PERF_RECORD_SAMPLE);
                for (int i = 0; i < step / 2; i++) record.word(expected.size() * 1000 + i);
                if (kernel.events[0].write(record.done())) expected.push_back(record.done());
                continue;
            }
            event.ring().refresh();
            while (auto record = event.ring().peek()) {
                if (record->header.type == PERF_RECORD_LOST) {
                    reported += std::get<perf::Lost>(decode(*record, {})).count;
                } else {
                    Buffer seen(record->bytes.first.begin(), record->bytes.first.end());
                    append(seen, record->bytes.second);
                    RC_ASSERT(seen == expected.front());
                    expected.pop_front();
                }
                event.ring().consume(*record);
            }
            event.ring().release();
            RC_ASSERT(expected.empty());
        }
        RC_ASSERT(reported <= kernel.events[0].lost);
    });
}

TEST(Record, SampleDecodesTheSameWhereverTheRingWraps) {
    perf::Layout layout{.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |
                                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                        .user_registers = 0b101};
    RecordBytes record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    record.word(0x1234).halves(7, 8).word(999).word(50).word(1).word(0xabc);
    Buffer bytes = record.word(PERF_SAMPLE_REGS_ABI_64)
                       .word(11)
                       .word(22)
                       .word(24)
                       .word(33)
                       .word(44)
                       .word(55)
                       .word(16)
                       .done();
    for (size_t split = 0; split <= bytes.size(); split++) {
        auto sample = std::get<perf::Sample>(decode(view(bytes, split), layout));
        EXPECT_EQ(std::tuple(sample.ip, sample.pid, sample.tid, sample.time, sample.period,
                             sample.in_kernel),
                  std::tuple(0x1234U, 7U, 8U, 999U, 50U, true));
        EXPECT_EQ(sample.callchain.load<uint64_t>(0), 0xabcU);
        EXPECT_EQ(sample.user_registers.load<uint64_t>(8), 22U);
        EXPECT_EQ(sample.user_stack.size(), 16U);
        EXPECT_EQ(sample.user_stack.load<uint64_t>(8), 44U);
        EXPECT_EQ(time_of(view(bytes, split), layout), 999U);
    }
    bytes.resize(bytes.size() - 8);
    EXPECT_TRUE(std::holds_alternative<perf::Malformed>(decode(view(bytes, 0), layout)));
}

TEST(Record, MappingCarriesItsBuildIdAndItsTimeComesFromTheTrailer) {
    perf::Layout layout{.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME, .sample_id_all = true};
    RecordBytes record(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID);
    record.halves(1, 2)
        .word(0x1000)
        .word(0x2000)
        .word(0x3000)
        .halves(3, 0xccbbaa)
        .word(0)
        .word(0)
        .word(5);
    Buffer bytes = record.text("/lib/a b.so").halves(1, 2).word(77).done();
    auto mapping = std::get<perf::Mapping>(decode(view(bytes, 48), layout));
    EXPECT_EQ(mapping.path.text(), "/lib/a b.so");
    EXPECT_EQ(mapping.build_id.text(), "\xaa\xbb\xcc");
    EXPECT_EQ(mapping.file_offset, 0x3000U);
    EXPECT_EQ(time_of(view(bytes, 0), layout), 77U);
}

TEST(Event, RefusalNamesItsTrueCause) {
    perf_event_attr attributes{};
    attributes.exclude_kernel = true;
    auto message = [&](FakeKernel& kernel) {
        return error_of(perf::Event::open(attributes, {}, kernel));
    };
    FakeKernel kernel;
    EXPECT_THAT(message(kernel), HasSubstr("no counters"));
    kernel.settings["perf_event_paranoid"] = "3";
    EXPECT_THAT(message(kernel),
                HasSubstr("is 3. Run as root, or try: sudo sysctl kernel.perf_event_paranoid=2"));
    for (int code : {EPERM, EACCES, ENOSYS}) {
        kernel.filtered = code;
        EXPECT_THAT(message(kernel), HasSubstr("seccomp"));
    }
    kernel.settings.erase("perf_event_paranoid");
    EXPECT_THAT(message(kernel), HasSubstr("CONFIG_PERF_EVENTS"));
}

TEST(Event, OnlineCpusMayHaveHoles) {
    FakeKernel kernel;
    kernel.settings["online"] = "0-2,5,7-8";
    EXPECT_THAT(must(perf::online_cpus(kernel)), testing::ElementsAre(0, 1, 2, 5, 7, 8));
}

}  // namespace
}  // namespace sonde::test
