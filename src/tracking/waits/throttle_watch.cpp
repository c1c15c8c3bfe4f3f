#include "tracking/waits/throttle_watch.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "os/process/container.hpp"

namespace sonde::tracking {

bool ThrottleWatch::was_throttled(uint32_t pid, Nanoseconds length, Nanoseconds end, bool goes_on) {
    // Most of a quota's period is either run or throttled.
    constexpr Nanoseconds kUsualPeriod = 100 * kMillisecond;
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
    if (readings.size() > kMostReadings) readings.pop_front();
    // The kernel adds a stretch to its total when that ends, so one that goes on is judged by those
    // just before it. The recorder can be many stretches behind, so the reading to compare with
    // goes by the time of the wait.
    Nanoseconds since = goes_on ? end - length - kUsualPeriod : end - length / 2;
    auto next = std::ranges::lower_bound(readings, since, {}, &Reading::time);
    Nanoseconds before = next != readings.begin() ? std::prev(next)->throttled : 0;
    return readings.back().throttled - before >= length / 2;
}

}  // namespace sonde::tracking
