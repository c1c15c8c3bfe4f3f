#pragma once

#include "base/json_writer.hpp"
#include "profile/profile.hpp"

namespace sonde::formats::html {

/// Writes the members of the page's data that describe code: the nodes, and the frames, functions
/// and files that they use. `nodes` are rows of the profile's frames, or kNone for the page's own
/// frame "[hidden]". Returns the profile's row of each of the page's functions, or kNone.
std::vector<Index> write_code(const profile::Profile& profile, std::span<const Index> nodes,
                              JsonWriter& json);

}  // namespace sonde::formats::html
