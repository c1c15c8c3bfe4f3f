// Prints whether reads of the cycle counter in user space fall between those of read(2).
#include <cstdio>
#include <thread>

#include "sonde/perf/counter.hpp"

int main() {
    using namespace sonde::perf;
    auto counter = ThreadCounter::open(Builder::hardware(PERF_COUNT_HW_CPU_CYCLES).user_only());
    if (!counter || !counter->enable()) return 1;
    // Another thread always asks the kernel.
    auto from_kernel = [&] {
        uint64_t count = 0;
        std::thread([&] { count = counter->read()->raw_count; }).join();
        return count;
    };
    for (int i = 0; i < 100; i++) {
        uint64_t before = from_kernel();
        auto direct = counter->read_in_user_space();
        if (!direct) return std::puts("refused") < 0;
        if (direct->raw_count <= before || direct->raw_count >= from_kernel()) return 1;
    }
    std::puts("in-order");
}
