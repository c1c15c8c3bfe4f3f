#pragma once

#include "profile/profile.hpp"

/// Making a profile's samples fewer. Neither function removes the stacks that this leaves unused.
namespace sonde::top {

/// Makes one row of each thread's equal samples. All sums stay, and times and markers go.
void condense(profile::Profile& profile);

/// Keeps about half of the rows of a condensed profile, as a lower rate would have. Heavy rows stay
/// as they are. Of the light ones, a selection takes the weight of all. So every stack stays whole,
/// each metric's total stays, and no function is favoured.
void thin(profile::Profile& profile);

}  // namespace sonde::top
