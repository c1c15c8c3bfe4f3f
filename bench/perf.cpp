#include <benchmark/benchmark.h>
#include <unistd.h>

#include <array>

#include "sonde/perf.hpp"
#include "sonde/perf/fake_record.hpp"

namespace {

using namespace sonde::perf;

/// Takes records from a ring of 1 MiB that is always full, and uses their three fields.
void decode_samples(benchmark::State& state) {
    Layout layout{PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
    std::vector<uint8_t> data;
    for (uint64_t i = 0; data.size() < 1 << 20; i++) {
        std::vector<uint8_t> record = FakeSample{i * 7, {1, 2, i}}.encode(layout);
        data.insert(data.end(), record.begin(), record.end());
    }
    perf_event_mmap_page page{};
    Ring ring(&page, data);
    uint64_t sum = 0;
    for ([[maybe_unused]] auto round : state) {
        if (ring.tail() == ring.head()) {
            page.data_head += data.size();
            ring.refresh();
        }
        std::optional<Record> record = ring.peek();
        Decoded decoded = decode(*record, layout);
        const Sample& sample = std::get<Sample>(decoded);
        sum += sample.ip + sample.tid + sample.time;
        ring.consume(*record);
        ring.release();
    }
    benchmark::DoNotOptimize(sum);
}

void read_counter(benchmark::State& state, bool is_bare) {
    auto counter = Counter::open(Builder::software(PERF_COUNT_SW_PAGE_FAULTS).user_only());
    if (!counter || !counter->enable()) return state.SkipWithError("no counter");
    int descriptor = counter->events()[0].descriptor();
    std::array<uint64_t, 3> values{};
    for ([[maybe_unused]] auto round : state) {
        if (is_bare) {
            benchmark::DoNotOptimize(::read(descriptor, values.data(), sizeof values));
        } else {
            benchmark::DoNotOptimize(counter->read()->raw_count);
        }
    }
}

BENCHMARK(decode_samples);
BENCHMARK_CAPTURE(read_counter, sonde, false);
BENCHMARK_CAPTURE(read_counter, bare, true);

}  // namespace
