#include "session/schedule.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace sonde::session {

void PeriodSchedule::plan(bool is_behind) {
    if (length_ == 0) return;
    Nanoseconds now = clock_.now();
    if (origin_ == 0) origin_ = now;
    boundary_ = next_multiple(origin_, length_, now);
    // Fewer periods let finishing catch up, but the memory that one period takes must be bounded.
    constexpr int kMostSkipped = 3;
    skipped_ = is_behind && skipped_ < kMostSkipped ? skipped_ + 1 : 0;
    // A duration counts from a little later than the origin, and that sliver is not worth a file.
    Nanoseconds shortest_period = std::min(length_ / 4, kSecond);
    rotates_ = skipped_ == 0 && stop_ - boundary_ > shortest_period;
}

}  // namespace sonde::session
