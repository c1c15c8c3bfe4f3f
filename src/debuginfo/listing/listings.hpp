#pragma once

#include "debuginfo/finder.hpp"
#include "profile/listing/listing.hpp"

namespace sonde::debuginfo {

/// Disassembles some of a profile's functions, and finds the source lines of their instructions.
/// Code comes only from the executable segments of a file that has the recorded id.
///
/// It gives one result for each of `functions`. An error is a clause about that function, such as
/// "it is a script's function, which has no machine code". Each library's files are read a few
/// times in all, so ask for all functions at once.
std::vector<Result<profile::Listing>> read_listings(const profile::Profile& profile,
                                                    std::span<const Index> functions,
                                                    Finder& finder, Feedback& feedback);

}  // namespace sonde::debuginfo
