#pragma once

#include "import/perf_data/header.hpp"

namespace sonde::perf_data {

/// The present time on the clock of an event's records. Nothing if it cannot be read.
///
/// perf's default clock is the scheduler's, which only the time of a record shows. So this opens an
/// event of its own, unless `may_open_events` is false.
std::optional<Nanoseconds> read_record_clock(const perf_event_attr& attributes,
                                             bool may_open_events);

}  // namespace sonde::perf_data
