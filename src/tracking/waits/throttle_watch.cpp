#include "tracking/waits/throttle_watch.hpp"

#include "os/clock.hpp"
#include "os/process/container.hpp"

namespace sonde::tracking {

bool ThrottleWatch::was_throttled(uint32_t pid, Nanoseconds length, Nanoseconds end) {
    // A quota's period is 100 ms by default, and most of it is either run or throttled.
    constexpr Nanoseconds kShortest = 2 * kMillisecond;
    constexpr Nanoseconds kReadEvery = 5 * kMillisecond;
    constexpr Nanoseconds kReadUnthrottledEvery = 50 * kMillisecond;
    constexpr size_t kMostProcesses = 4096;
    constexpr size_t kMostReadings = 256;
    if (length < kShortest) return false;
    if (readings_.size() == kMostProcesses) readings_.clear();
    std::deque<Reading>& readings = readings_[pid];
    Nanoseconds now = monotonic_now();
    if (readings.empty() ||
        now - readings.back().time >=
            (readings.back().throttled != 0 ? kReadEvery : kReadUnthrottledEvery))
        readings.push_back({now, os::throttled_time_of(pid)});
    // The kernel adds a stretch to its total when that ends. The recorder can be many stretches
    // behind, so the reading to compare with goes by the time of the wait.
    Nanoseconds middle = end - length / 2;
    while (readings.size() > kMostReadings || (readings.size() > 1 && readings[1].time < middle))
        readings.pop_front();
    Nanoseconds before = readings.front().time < middle ? readings.front().throttled : 0;
    return readings.back().throttled - before >= length / 2;
}

}  // namespace sonde::tracking
