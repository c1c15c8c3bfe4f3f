#pragma once

#include "debuginfo/listing/decoded_code.hpp"
#include "profile/listing/listing.hpp"

namespace sonde::debuginfo {

/// One of a binary's functions in which a function of the profile has frames.
struct SampledRange {
    ImageRange range;
    /// One of those frames.
    const profile::Frame* frame = nullptr;
};

/// Picks a function's instructions from the decoded `ranges`, which are in the order of their
/// addresses. Fails if none is found.
Result<profile::Listing> make_listing(const profile::Profile& profile, Index function,
                                      std::span<const SampledRange> ranges,
                                      const DecodedCode& code);

}  // namespace sonde::debuginfo
