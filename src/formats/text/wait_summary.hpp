#pragma once

#include "profile/profile.hpp"

namespace sonde::formats {

/// The summary's lines on the kinds of waits, and on the top culprit. Nothing unless the profile
/// has the metric `blocking`.
std::vector<std::string> summarize_waits(const profile::Profile& profile, Index metric);

}  // namespace sonde::formats
