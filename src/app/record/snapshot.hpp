#pragma once

#include "debuginfo/symbolizer.hpp"
#include "formats/snapshot/snapshot.hpp"
#include "runtimes/runtime.hpp"

namespace sonde::record {

/// Every thread's stack now, with names.
Result<formats::Snapshot> take_snapshot(uint32_t pid, debuginfo::Options options,
                                        const runtimes::RuntimeKinds& kinds, Feedback& feedback);

}  // namespace sonde::record
