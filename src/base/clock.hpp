#pragma once

#include "base/units.hpp"

namespace sonde {

/// The clock of every event's time.
Nanoseconds monotonic_now();
/// The smallest step of the system's timers.
Nanoseconds timer_resolution();
/// Time since 1970.
Nanoseconds wall_now();

}  // namespace sonde
