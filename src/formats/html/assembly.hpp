#pragma once

#include "base/json_writer.hpp"
#include "profile/listing/listing.hpp"

namespace sonde::formats::html {

/// Writes the members of a `Listing` of viewer/data/data.js. `frames` has the profile's row of each
/// of the page's frames, or kNone. `files` has its row of each of the page's files.
void write_listing(const profile::Profile& profile, const profile::Listing& listing,
                   const Interned<Index>& frames, const Interned<Index>& files, JsonWriter& json);

}  // namespace sonde::formats::html
