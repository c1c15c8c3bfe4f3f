#pragma once

#include "app/record/options.hpp"
#include "engines/perf/events.hpp"

namespace sonde::record {

/// Fails where a seccomp filter would kill us for calling perf_event_open.
Result<> check_perf_survivable();
/// Whether we may open an event on a thread of our own user.
bool can_open_perf_events();

/// The event that `options` names, with its period or its frequency.
Result<engines::ChosenEvent> choose_event(const Options& options);

}  // namespace sonde::record
