// Writes small recordings into a folder, for the fuzzers of perf.data and ETW logs to start from.
#include <fstream>

#include "../unit/etl_writer.hpp"
#include "../unit/perf_data_writer.hpp"

using namespace sonde;
using perf::Builder;
using perf::RecordBytes;

namespace {

Buffer make_etl(size_t pointer_size) {
    test::EtlWriter log(pointer_size);
    log.process(1, 3, 8, "a.exe");
    log.thread(1, 1, 8, 12, "main");
    log.image(1, 3, 8, 0x10000, "ntdll.dll");
    log.image(1, 3, 0, log.kernel(0), "ntoskrnl.exe");
    log.event(1, 0xf49, log.fields().words({0, 5000, 10000}));
    log.sample(2, 12, log.kernel(1));
    log.stack(2, 8, 12, {7}, 0x1825);
    log.stack(2, 8, 12, {0x10010, 0x10020});
    log.event(3, 0x1823, log.fields().pointers({7, log.kernel(1)}));
    log.mark(3, 8, 12, "Order", 1);
    log.change_cpu(4, 12, 0);
    log.change_cpu(5, 0, 12);
    log.mark(6, 8, 12, "Order", 2);
    log.thread(7, 2, 8, 12);
    log.process(7, 2, 8, "a.exe");
    log.process(8, 1, 8, "b.exe");
    return log.done();
}

}  // namespace

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    test::PerfDataWriter writer;
    writer.add_event(Builder::software(PERF_COUNT_SW_CPU_CLOCK)
                         .frequency(1000)
                         .track_switches()
                         .sample(PERF_SAMPLE_CALLCHAIN));
    Builder group = Builder::software(PERF_COUNT_SW_CONTEXT_SWITCHES).sample(PERF_SAMPLE_READ);
    group.sample_user_registers(0xff0fff).sample_user_stack(64).attributes().read_format =
        PERF_FORMAT_ID | PERF_FORMAT_GROUP;
    writer.add_event(group);
    writer.exec(1, "seed");
    writer.map(2, "//anon");
    writer.add(3,
               RecordBytes(PERF_RECORD_FORK).halves(7, writer.kPid).halves(7, writer.kPid).word(3));
    for (uint64_t time = 10'000'000; time < 50'000'000; time += 10'000'000) {
        writer.sample(0, time,
                      {.ip = 0x1010,
                       .callchain = {PERF_CONTEXT_KERNEL, 9, PERF_CONTEXT_USER, 0x1010, 0x1020}});
        writer.sample(1, time + 1,
                      {.readings = {{.raw_count = time, .id = 2}},
                       .user_registers = std::vector<uint64_t>(20, 0x1010),
                       .user_stack = Buffer(64)});
        writer.change_cpu(time + 2, true);
        writer.finish_round();
        writer.change_cpu(time + 5'000'000, false);
    }
    writer.add(60'000'000, RecordBytes(PERF_RECORD_EXIT).halves(7, 1).halves(7, 1).word(0));
    // A build id, and the features that have the command, the events' names and the clock.
    append(writer.records, RecordBytes(67).halves(0, 1).word(2).word(3).halves(4, 'a').done());
    for (uint64_t feature : {11, 12, 29})
        append(writer.records,
               RecordBytes(80).word(feature).halves(1, 4).halves('x', 0).halves(4, 'y').done());
    auto save = [&](const char* name, const Buffer& bytes) {
        return !!(std::ofstream(std::string(argv[1]) + name, std::ios::binary) << as_text(bytes));
    };
    bool saved = save("/file.data", writer.as_file()) && save("/pipe.data", writer.as_pipe());
    saved = saved && save("/narrow.etl", make_etl(4)) && save("/wide.etl", make_etl(8));
    writer.compress();
    return saved && save("/packed.data", writer.as_pipe()) ? 0 : 1;
}
