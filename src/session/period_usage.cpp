#include "session/period_usage.hpp"

#include <algorithm>
#include <utility>

namespace sonde::session {

void PeriodUsage::count(const journal::Event& event) {
    if (const auto* sample = std::get_if<journal::SampleEvent>(&event)) counted_ += sample->weight;
    if (const auto* usage = std::get_if<journal::ThreadUsageEvent>(&event);
        usage != nullptr && usage->cause != journal::WalkEnd::kPaused)
        counted_ += usage->cpu;
}

journal::UsageEvent PeriodUsage::take(journal::UsageEvent total) {
    // The scheduler's sums move in steps and lag behind the samples, and they fall when it forgets
    // an orphan. So a period is given at least the time of its samples, and the excess is taken
    // from the next period.
    constexpr Nanoseconds kLongestLag = 100 * kMillisecond;
    total.cpu = std::clamp(used_before_.cpu + std::exchange(counted_, 0), total.cpu,
                           total.cpu + kLongestLag);
    journal::UsageEvent before = std::exchange(used_before_, total);
    Nanoseconds cpu = std::max<Nanoseconds>(total.cpu - before.cpu, 0);
    return {total.time, cpu, std::clamp<Nanoseconds>(total.kernel - before.kernel, 0, cpu)};
}

}  // namespace sonde::session
