#pragma once

#include "base/units.hpp"

namespace sonde {

/// The clock of every event's time.
Nanoseconds monotonic_now();
/// The smallest step of the system's timers.
Nanoseconds timer_resolution();
/// Time since 1970.
Nanoseconds wall_now();

/// The first time after `now` that is a whole number of `step`s from `origin`.
constexpr Nanoseconds next_multiple(Nanoseconds origin, Nanoseconds step, Nanoseconds now) {
    Nanoseconds rest = (now - origin) % step;
    return now - rest + (rest < 0 ? 0 : step);
}

}  // namespace sonde
