#pragma once

#include "profile/profile.hpp"

namespace sonde::profile {

/// Shortens waits, so that they and a thread's CPU time add up to no more than its life.
///
/// The two come from different clocks, and overlap: the system counts a context switch as CPU time,
/// and it also lies within the wait that it begins or ends. CPU time is never changed.
void fit_waits_into_lives(Profile& profile);

/// A sample of a short thread also stands for the threads that were too short to get one, and so
/// has more CPU time than the thread's life has room for. This gives the rest of its wall time to
/// such threads of the same process, under the same stack.
void share_wall_time_of_short_threads(Profile& profile);

}  // namespace sonde::profile
