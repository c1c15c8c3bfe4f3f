#pragma once

#include "profile/profile.hpp"

namespace sonde::profile {

/// Shortens waits, so that they and a thread's CPU time add up to no more than its life.
///
/// The two come from different clocks, and overlap: the system counts a context switch as CPU time,
/// and it also lies within the wait that it begins or ends. CPU time is never changed.
void fit_waits_into_lives(Profile& profile);

}  // namespace sonde::profile
