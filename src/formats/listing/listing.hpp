#pragma once

#include "formats/text/text.hpp"
#include "profile/listing/listing.hpp"

/// One function's instructions and source lines, with their costs.
namespace sonde::formats {

/// The texts of the source files that may be shown, by their indexes into a listing's `strings`.
using SourceTexts = HashMap<Index, std::string>;

/// For people. In a long function it leaves out the code that is far from any instruction with
/// `options.min_percent` of the function's cost.
Result<> write_listing(const profile::Profile& profile, const profile::Listing& listing,
                       const SourceTexts& sources, const TextOptions& options, Output& output);

/// Every instruction, for scripts. docs/annotate.md lists the keys.
Result<> write_listing_json(const profile::Profile& profile, const profile::Listing& listing,
                            Index metric, Output& output);

}  // namespace sonde::formats
