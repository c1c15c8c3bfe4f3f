#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

namespace sonde::formats {

/// One sampled profile for each thread, with its samples in time order.
Result<> write_speedscope(const profile::Profile& profile, Index metric, Output& output);

}  // namespace sonde::formats
