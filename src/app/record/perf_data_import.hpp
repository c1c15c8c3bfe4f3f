#pragma once

#include "app/record/loading.hpp"
#include "profile/builder.hpp"

namespace sonde::record {

/// The binaries that it finds go into `places`.
Result<profile::RawProfile> read_perf_data(Input& input, const File& file,
                                           debuginfo::Options& places, const ImportOptions& import,
                                           Feedback& feedback);
bool is_perf_data(std::string_view head);

}  // namespace sonde::record
