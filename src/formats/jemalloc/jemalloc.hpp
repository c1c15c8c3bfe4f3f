#pragma once

#include "base/stream.hpp"
#include "profile/profile.hpp"

/// jemalloc's heap_v2. docs/heap.md says what Sonde adds to it.
namespace sonde::formats {

constexpr std::string_view kHeapMagic = "heap_v2/";
constexpr std::string_view kMappingsHeading = "MAPPED_LIBRARIES:";
/// Begins the lines that only Sonde reads.
constexpr std::string_view kHeapExtension = "#sonde";

/// It holds all four amounts, whichever `metric` is.
Result<> write_jemalloc(const profile::Profile& profile, Index metric, Output& output);
Result<profile::Profile> read_jemalloc(Input& input);

}  // namespace sonde::formats
