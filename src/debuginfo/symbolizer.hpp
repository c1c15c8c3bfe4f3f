#pragma once

#include "debuginfo/finder.hpp"
#include "profile/building/builder.hpp"

namespace sonde::debuginfo {

/// Some addresses of one library, and where their symbols are to go.
struct Query {
    const profile::Library& library;
    std::span<const uint64_t> addresses;
    profile::SymbolSet& result;
};

/// Looks up each distinct address once, in one batch for each library. It cannot fail; what has no
/// name comes with a warning that says why.
void look_up(std::span<const Query> queries, Finder& finder, Feedback& feedback);

/// Gives symbols to each library that has none yet.
void symbolicate(profile::RawProfile& raw_profile, const Options& options, Feedback& feedback);

/// Looks again at each binary for which a profile has no lines, as when libsonde wrote it, or not
/// even names, as when samply did. What is not found keeps its name, with a warning.
void add_lines(profile::Profile& profile, const Options& options, Feedback& feedback);

}  // namespace sonde::debuginfo
