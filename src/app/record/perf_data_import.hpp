#pragma once

#include "app/record/loading.hpp"
#include "profile/building/builder.hpp"

namespace sonde::record {

/// Imports a perf.data file. The binaries that it opens go into `places.held_files`.
Result<profile::RawProfile> read_perf_data(Input& input, const File& file,
                                           debuginfo::Options& places, const ImportOptions& import,
                                           Feedback& feedback);
bool is_perf_data(std::string_view head);

}  // namespace sonde::record
