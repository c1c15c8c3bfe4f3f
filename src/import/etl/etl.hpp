#pragma once

#include "decoders/etl/replay.hpp"
#include "profile/building/builder.hpp"

namespace sonde::etl {

/// Imports a log that another tool has recorded.
Result<profile::RawProfile> read(Input& input, const Options& options);

}  // namespace sonde::etl
