#pragma once

#include "profile/profile.hpp"
#include "trace/labels.hpp"

namespace sonde::profile {

/// Keeps the samples and markers that have, for each key in `wanted`, one of its values there.
/// Other labels' values leave the profile too. If no sample would be left, it fails, says which
/// labels there are, and changes nothing.
Result<> keep_labelled(Profile& profile, std::span<const trace::Label> wanted);

}  // namespace sonde::profile
