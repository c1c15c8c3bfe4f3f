#pragma once

#include "debuginfo/symbolizer.hpp"
#include "formats/snapshot/snapshot.hpp"
#include "runtimes/ruby/options.hpp"

namespace sonde::record {

/// Every thread's stack now, with names.
Result<formats::Snapshot> take_snapshot(uint32_t pid, debuginfo::Options options,
                                        ruby::Options ruby, Feedback& feedback);

}  // namespace sonde::record
