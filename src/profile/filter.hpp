#pragma once

#include "journal/labels.hpp"
#include "profile/profile.hpp"

namespace sonde::profile {

void keep_threads(Profile& profile, const std::vector<bool>& is_wanted);

/// A wait that crosses either end keeps the part that is inside. A heap becomes what a recording of
/// only that period would have shown: see `restrict_heap`.
Result<> keep_time_range(Profile& profile, Nanoseconds from, Nanoseconds until);
/// Keeps the heap's blocks that were allocated in that period, whenever they were freed.
Result<> keep_allocated_in(Profile& profile, Nanoseconds from, Nanoseconds until);

/// Keeps the samples that pass through one of the functions that are marked.
Result<> focus_on(Profile& profile, const std::vector<bool>& functions);

/// Leaves out the waits for work, and what they are blamed on.
void drop_idle_waits(Profile& profile);
/// Keeps the samples whose sets of labels are marked.
void keep_label_sets(Profile& profile, const std::vector<bool>& is_wanted);

/// Takes the marked functions out of every stack, so that their time goes to their callers. The
/// root of a cut stack stays.
void hide(Profile& profile, const std::vector<bool>& functions);

/// Keeps the samples and markers that have, for each key in `wanted`, one of its values there.
/// Other labels' values leave the profile too. If no sample would be left, it fails, says which
/// labels there are, and changes nothing.
Result<> keep_labelled(Profile& profile, std::span<const journal::Label> wanted);

}  // namespace sonde::profile
