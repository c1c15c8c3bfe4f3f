#pragma once

#include "profile/profile.hpp"

namespace sonde::profile {

/// Adds `other` to `profile`, which keeps only the metrics that both have. Recordings that ran at
/// the same time keep their distance, and any other follows at the end. Fails if no metric is left.
/// Call `check_limits` after the last merge. Doing so after each would take quadratic time.
Result<> merge(Profile& profile, Profile other);

/// Moves every time in it, and its end. None goes below 0.
void delay(Profile& profile, Nanoseconds by);

/// Keeps these of its metrics, in this order. Their names must differ.
void keep_metrics(Profile& profile, const std::vector<Metric>& metrics);
/// Leaves it with no metric and no row.
void drop_samples(Profile& profile);

}  // namespace sonde::profile
