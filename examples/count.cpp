// Counts around a tiny function: instructions, or nanoseconds where there are no counters.
#include <algorithm>
#include <iostream>
#include <sonde/perf.hpp>

namespace perf = sonde::perf;

namespace {

volatile unsigned total = 0;

[[gnu::noinline]] void nothing() { asm volatile(""); }

[[gnu::noinline]] void add_squares() {
    for (unsigned i = 0; i < 1000; i++) total = total + i * i;
}

/// The least of many tries, since interrupts and cold caches only ever add.
sonde::Result<uint64_t> measure(const perf::ThreadCounter& counter, void (*function)()) {
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 1000; i++) {
        auto before = counter.read();
        function();
        auto after = counter.read();
        if (!before || !after) return (before ? after : before).error();
        auto count = (*after - *before).value();
        if (!count) return count;
        least = std::min(least, *count);
    }
    return least;
}

int fail(const sonde::Error& error) {
    std::cerr << error.message << '\n';
    return 1;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): each result is checked before it is used.
int main() {
    perf::Builder event = perf::Builder::hardware(PERF_COUNT_HW_INSTRUCTIONS).user_only();
    auto counter = perf::ThreadCounter::open(event);
    if (!counter && counter.error().cause == sonde::Cause::kUnsupported) {
        event = perf::Builder::software(PERF_COUNT_SW_TASK_CLOCK).user_only();
        counter = perf::ThreadCounter::open(event);
    }
    if (auto started = counter ? counter->enable() : counter.error(); !started)
        return fail(started.error());

    auto overhead = measure(*counter, nothing);
    auto cost = overhead ? measure(*counter, add_squares) : overhead;
    if (!cost) return fail(cost.error());
    std::cout << "add_squares: " << *cost - std::min(*cost, *overhead) << ' '
              << (event.is_clock() ? "ns" : event.name()) << ", read with "
              << (counter->read_in_user_space() ? "rdpmc" : "read(2)") << '\n';
}
