#pragma once

#include "base/error.hpp"
#include "base/units.hpp"
#include "sonde/perf/event.hpp"

/// The events with which a process samples itself.
namespace sonde::engines {

/// The most descriptors and ring memory that the library uses for perf_event. It also uses at most
/// half of `ulimit -n`.
constexpr size_t kMaxInProcessDescriptors = 1024;
constexpr uint64_t kMaxInProcessRings = 8 * kMiB;

/// Fails if this process may not sample itself. Otherwise tells whether it may sample the kernel
/// too. Opens no event, since the first event on an idle machine takes some 12 ms.
Result<bool> probe_in_process_perf(perf::Kernel& kernel);

struct InProcessPerfOptions {
    Nanoseconds period = 0;
    bool samples_kernel = false;
    /// Another engine can take over. So refuse rings that would cut stacks short or need reading
    /// very often, and report shortcomings instead of working round them.
    bool has_fallback = false;
    /// As in PerfOptions.
    bool follows_frame_pointers = false;
};

/// Fails with the cause if the present threads and CPUs are beyond the budget.
Result<> check_in_process_budget(const InProcessPerfOptions& options, perf::Kernel& kernel);

struct InProcessEvents {
    /// One for each CPU, on the calling thread. They count nothing, and only own the rings.
    std::vector<perf::Event> rings;
    std::vector<int> cpus;
    /// One for each CPU and each thread that existed at the start. Later threads inherit them.
    std::vector<perf::Event> sources;
    uint32_t stack_copy = 0;
    /// How often the rings must be read.
    Nanoseconds read_every = 0;
};

/// Opens and enables the events on every thread but the library's own.
Result<InProcessEvents> open_in_process_events(const InProcessPerfOptions& options,
                                               perf::Kernel& kernel);

}  // namespace sonde::engines
