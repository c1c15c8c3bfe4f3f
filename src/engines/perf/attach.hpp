#pragma once

#include <map>

#include "engines/perf/events.hpp"

namespace sonde::engines {

/// By pid, the threads on which events were opened. Later threads inherit events, and are announced
/// by fork records.
using AttachedThreads = std::map<uint32_t, std::vector<uint32_t>>;

/// Opens events on every thread of `pids`. Changes of mappings and processes are recorded from then
/// on, but no samples yet.
Result<PerfEvents> attach_perf_events(PerfOptions options, std::span<const uint32_t> pids,
                                      AttachedThreads& attached, perf::Kernel& kernel,
                                      Feedback& feedback);

}  // namespace sonde::engines
