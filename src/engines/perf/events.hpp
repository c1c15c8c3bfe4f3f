#pragma once

#include "base/feedback.hpp"
#include "base/units.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::engines {

struct PerfOptions {
    /// The process whose next exec starts the recording.
    int pid = 0;
    double rate = 1000;
    /// Bytes of stack to copy with each sample; 0 for the most that the rings can carry.
    uint32_t stack_copy = 0;
};

/// A record's size is a 16-bit number, and the kernel trims the copy to fit.
constexpr uint32_t kMaxStackCopy = 65528;

/// The events of one CPU. Changes of mappings and processes have a ring of their own, so that a
/// flood of samples cannot push them out.
struct CpuEvents {
    int cpu = 0;
    perf::Event samples;
    perf::Event changes;
};

/// The open events, and the settings that this machine and user turned out to allow.
struct PerfEvents {
    std::vector<CpuEvents> cpus;
    Nanoseconds interval = 0;
    /// The duration of a cycle when the events were opened; 0 when sampling on the CPU clock.
    double cycle_time = 0;
    bool samples_kernel = false;
    uint32_t stack_copy = 0;
    Nanoseconds clock_offset = 0;
};

/// Opens the best events available: cycles before the CPU clock, the kernel included if permitted,
/// and the largest rings that fit in locked memory. Says so if the rate or the copy must be
/// lowered.
Result<PerfEvents> open_perf_events(const PerfOptions& options, perf::Kernel& kernel,
                                    Feedback& feedback);

/// The time between samples nearest to `rate` that the kernel can keep up. Says so if it differs.
Nanoseconds choose_interval(double rate, perf::Kernel& kernel, Feedback& feedback);
/// Our monotonic clock minus that of the records, which ignore time namespaces.
Nanoseconds clock_offset(perf::Kernel& kernel);

/// More than a record's fixed fields and kernel frames, and a record of loss before it.
constexpr uint64_t kRecordOverhead = 1536;

}  // namespace sonde::engines
