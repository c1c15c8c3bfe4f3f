#pragma once

#include "profile/listing/listing.hpp"

namespace sonde::formats {

/// What one metric adds up to in a listing.
struct ListingSums {
    struct Line {
        /// In the function itself. All the code that has no line is on line 0.
        profile::Listing::Level place;
        profile::CodeCost cost;
    };

    ListingSums(const profile::Profile& profile, Index metric, const profile::Listing& listing);

    /// As `sonde report` has it, where inlined code is not the function's own.
    profile::Cost function;
    /// Of all the instructions together.
    profile::CodeCost code;
    std::vector<profile::CodeCost> instructions;
    std::vector<std::vector<profile::Cost>> callees;
    /// In the order of their files and numbers.
    std::vector<Line> lines;
};

}  // namespace sonde::formats
