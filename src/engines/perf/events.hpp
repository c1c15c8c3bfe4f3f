#pragma once

#include <map>

#include "base/feedback.hpp"
#include "base/units.hpp"
#include "journal/method.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::engines {

enum class PerfScope : uint8_t {
    kCommand,    // from the next exec of `pid`, with all that it starts
    kProcesses,  // the thread `pid` and those that are added, with all that they start
    kSystem,
    kCgroup,  // `pid` is a descriptor of its folder
};

/// What the user has asked to sample on.
struct ChosenEvent {
    std::string name;
    /// With its period or its frequency. A clock takes its period from the rate.
    perf_event_attr attributes{};
    bool is_clock = false;
    /// Leaving out the kernel would leave no samples.
    bool needs_kernel = false;
    /// Where cores are of several kinds: the type and config that a CPU needs instead.
    std::map<int, std::pair<uint32_t, uint64_t>> by_cpu;

    bool counts_all_time() const {
        return is_clock && !attributes.exclude_user && !attributes.exclude_kernel;
    }
};

struct PerfOptions {
    int pid = 0;
    double rate = 1000;
    /// Bytes of stack to copy with each sample; 0 for the most that the rings can carry.
    uint32_t stack_copy = 0;
    PerfScope scope = PerfScope::kCommand;
    bool records_waits = false;
    bool marks_switches = false;
    std::optional<ChosenEvent> event;
    /// Whether to record context switches for CpuAccounts.
    bool keeps_accounts = false;
    /// Has the kernel follow the user's frame pointers too. That lengthens the pause, and only Go
    /// needs it, whose callers can be on another stack than the one that is copied.
    bool follows_frame_pointers = false;
    /// False if another sampler takes them, and the events only report tasks, mappings and
    /// switches.
    bool takes_samples = true;

    bool counts_events() const { return event && !event->is_clock; }
    bool is_cpu_wide() const { return scope == PerfScope::kSystem || scope == PerfScope::kCgroup; }
    bool records_switches() const { return records_waits || marks_switches || keeps_accounts; }
    /// The other sampler sees each switch anyway, and reports it for less. For whole CPUs, they
    /// would contend for its one ring.
    bool leaves_switches_to_sampler() const {
        return !takes_samples && records_waits && !is_cpu_wide();
    }
};

/// A record's size is a 16-bit number, and the kernel trims the copy to fit.
constexpr uint32_t kMaxStackCopy = 65528;

/// Each CPU has a ring of each kind, so that a flood of one cannot push out another.
enum class RingKind : uint8_t {
    kSamples,  // and context switches
    kChanges,  // of mappings and processes
    kWaits,    // a stack at each context switch, where the kernel may be sampled
    kWakeUps,  // where tracepoints may be used too
};

/// The open events, and the settings that this machine and user turned out to allow.
struct PerfEvents {
    PerfOptions options;
    std::vector<int> cpus;
    /// Indexed by RingKind. The last one or two may be absent.
    std::vector<perf_event_attr> attributes;
    /// For each target (a thread, or the whole scope), one event for each ring. The first target's
    /// events own the rings.
    std::vector<std::vector<perf::Event>> targets;
    Nanoseconds interval = 0;
    /// The duration of a cycle when the events were opened; 0 when sampling on the CPU clock.
    double cycle_time = 0;
    bool samples_kernel = false;
    uint32_t stack_copy = 0;
    Nanoseconds clock_offset = 0;

    size_t ring_count() const { return cpus.size() * attributes.size(); }
    RingKind kind_of(size_t ring) const { return static_cast<RingKind>(ring % attributes.size()); }
    /// An index into `cpus`.
    size_t cpu_of(size_t ring) const { return ring / attributes.size(); }

    bool has_wake_ups() const { return attributes.size() > raw(RingKind::kWakeUps); }

    journal::Method method() const;

    /// Opens the same events on another thread. The error's code is ESRCH if that is gone.
    Result<> add_target(int tid, perf::Kernel& kernel);
    /// Events are opened disabled. A command's events are enabled by its exec.
    void enable(size_t target, RingKind kind);
};

/// Opens the best events available: the kernel included if permitted, cycles where they can be
/// turned into time, and the largest rings that fit in locked memory. Tells `feedback` if the rate
/// or the size of the stack copy must be lowered.
Result<PerfEvents> open_perf_events(const PerfOptions& options, perf::Kernel& kernel,
                                    Feedback& feedback);

/// The interval nearest to `rate` that the kernel can sustain. Tells `feedback` if it differs from
/// the request.
Nanoseconds choose_interval(double rate, perf::Kernel& kernel, Feedback& feedback);
/// Our monotonic clock minus that of the records, which ignore time namespaces.
Nanoseconds clock_offset(perf::Kernel& kernel);

/// An upper bound on a record's fixed fields and kernel frames, plus a PERF_RECORD_LOST before it.
constexpr uint64_t kRecordOverhead = 1536;

}  // namespace sonde::engines
