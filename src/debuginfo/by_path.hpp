#pragma once

#include "debuginfo/options.hpp"
#include "profile/profile.hpp"

namespace sonde::debuginfo {

/// Gives ids to the libraries that a dump knows only by path, and makes their frames' addresses
/// those of the image. The file at the path is taken only if it has the same inode and is no newer
/// than the dump, which was written at `dumped_at` since 1970. A file of the same name in a symbol
/// folder is taken on the user's word. The others get a warning.
void identify_by_path(profile::Profile& profile, const Options& options, Nanoseconds dumped_at);

/// Adds to each frame's address the amount that goes beside its library.
void shift_addresses(profile::Profile& profile, std::span<const uint64_t> shifts);

}  // namespace sonde::debuginfo
