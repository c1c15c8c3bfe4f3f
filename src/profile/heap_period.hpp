#pragma once

#include "profile/heap.hpp"

namespace sonde::profile {

/// Whether the profile has a heap, and says when each of its blocks was freed.
bool has_times_of_frees(const Profile& profile);

/// What was live of a row's blocks at `time`. Blocks that were freed soon after their allocation
/// never count: see `Samples::frees`. The result's own time is `time`.
Blocks live_at(const HeapColumns& heap, const Samples& samples, size_t row, Nanoseconds time);

/// Gives the heap's rows the values that a recording of only that period would have had: what is
/// live at its end, what was live when each process held the most within it, and what was allocated
/// in it. Rows may be left with no blocks at all. The profile must have the times of frees.
void restrict_heap(Profile& profile, Nanoseconds from, Nanoseconds until);

/// The most that the heaps of all processes held at one time. 0 if that is not known.
int64_t highest_sum_of_heaps(const Profile& profile);

}  // namespace sonde::profile
