#pragma once

#include "base/error.hpp"
#include "base/units.hpp"
#include "sonde/perf/event.hpp"

/// The events with which a process samples itself.
namespace sonde::engines {

/// The most that the library takes for perf_event. It also leaves half of `ulimit -n` alone.
constexpr size_t kMaxLocalDescriptors = 1024;
constexpr uint64_t kMaxLocalRings = 8 * kMiB;

/// Tells whether this process may sample itself, and then whether in the kernel too. It opens
/// nothing, since the first event on an idle machine takes some 12 ms.
Result<bool> probe_local_perf(perf::Kernel& kernel);

struct LocalPerfOptions {
    Nanoseconds period = 0;
    bool samples_kernel = false;
    /// Refuse rings that would cut stacks short or need reading very often.
    bool is_choosy = false;
};

/// Fails with the cause if the present threads and CPUs are beyond the budget.
Result<> check_local_budget(const LocalPerfOptions& options, perf::Kernel& kernel);

struct LocalEvents {
    /// One for each CPU, on the calling thread. They count nothing, and only own the rings.
    std::vector<perf::Event> rings;
    std::vector<int> cpus;
    /// One for each CPU and each thread that there was. Later threads inherit them.
    std::vector<perf::Event> sources;
    uint32_t stack_copy = 0;
    /// How often the rings must be read.
    Nanoseconds read_every = 0;
};

/// Opens and starts them, on every thread but the library's.
Result<LocalEvents> open_local_events(const LocalPerfOptions& options, perf::Kernel& kernel);

}  // namespace sonde::engines
