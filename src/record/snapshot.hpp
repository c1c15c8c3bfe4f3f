#pragma once

#include "formats/snapshot/snapshot.hpp"
#include "ruby/options.hpp"
#include "symbols/symbolizer.hpp"

namespace sonde::record {

/// Every thread's stack now, with names.
Result<formats::Snapshot> take_snapshot(uint32_t pid, symbols::Options options, ruby::Options ruby,
                                        Feedback& feedback);

}  // namespace sonde::record
