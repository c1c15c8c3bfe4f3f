#pragma once

#include <map>

#include "engines/perf/events.hpp"

namespace sonde::engines {

/// By pid, the threads that have events of their own. Later ones are announced by records.
using AttachedThreads = std::map<uint32_t, std::vector<uint32_t>>;

/// Opens events on every thread of `pids`. Changes are recorded from then on, but no samples yet.
Result<PerfEvents> attach_perf_events(PerfOptions options, std::span<const uint32_t> pids,
                                      AttachedThreads& attached, perf::Kernel& kernel,
                                      Feedback& feedback);

}  // namespace sonde::engines
