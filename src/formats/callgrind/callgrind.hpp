#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

namespace sonde::formats {

/// The cost of each line and of each call. Sampling cannot count calls, so each has the count 1.
Result<> write_callgrind(const profile::Profile& profile, Index metric, Output& output);

}  // namespace sonde::formats
