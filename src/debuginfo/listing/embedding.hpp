#pragma once

#include "debuginfo/options.hpp"
#include "profile/profile.hpp"

namespace sonde::debuginfo {

/// Fills the profile's `listings` for a page of the viewer, with the costliest functions of each
/// metric.
void embed_listings(profile::Profile& profile, const Options& options);

}  // namespace sonde::debuginfo
