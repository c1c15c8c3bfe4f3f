#include "os/cpu_clock_windows.hpp"

#include <atomic>

#include "os/clock.hpp"

namespace sonde::windows {
namespace {

/// The cycles are those of the time stamp counter, whose rate Windows does not tell.
double measure_cycle() noexcept {
    ULONG64 cycles = 0;
    if (::QueryThreadCycleTime(::GetCurrentThread(), &cycles) == 0 || cycles == 0) return 0;
    // The tightest of a few tries, since an interrupt may fall between the reads.
    auto read_both = [] {
        std::pair<Nanoseconds, uint64_t> best;
        uint64_t best_gap = UINT64_MAX;
        for (int i = 0; i < 4; i++) {
            uint64_t before = ReadTimeStampCounter();
            Nanoseconds time = monotonic_now();
            if (uint64_t gap = ReadTimeStampCounter() - before; gap < best_gap)
                std::tie(best, best_gap) = std::pair(std::pair(time, before), gap);
        }
        return best;
    };
    auto first = read_both();
    while (monotonic_now() < first.first + kMillisecond / 2) YieldProcessor();
    auto last = read_both();
    return static_cast<double>(last.first - first.first) /
           static_cast<double>(last.second - first.second);
}

/// In nanoseconds; 0 if cycles are not counted.
double cycle() noexcept {
    static constinit std::atomic<double> known = -1;
    if (double unknown = -1; known < 0) known.compare_exchange_strong(unknown, measure_cycle());
    return known;
}

template <class Cycles, class Times>
Nanoseconds cpu_time(HANDLE handle, Cycles read_cycles, Times read_times) noexcept {
    if (ULONG64 cycles = 0; cycle() != 0 && read_cycles(handle, &cycles) != 0)
        return static_cast<Nanoseconds>(static_cast<double>(cycles) * cycle());
    std::array<FILETIME, 4> times{};
    read_times(handle, times.data(), &times[1], &times[2], &times[3]);
    return duration_of(times[2]) + duration_of(times[3]);
}

}  // namespace

Nanoseconds cpu_clock_step() noexcept { return cycle() != 0 ? 0 : kSecond / 64; }

Nanoseconds cpu_time_of_thread(HANDLE thread) noexcept {
    return cpu_time(thread, ::QueryThreadCycleTime, ::GetThreadTimes);
}

Nanoseconds cpu_time_of_process(HANDLE process) noexcept {
    return cpu_time(process, ::QueryProcessCycleTime, ::GetProcessTimes);
}

}  // namespace sonde::windows
