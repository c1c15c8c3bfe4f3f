#pragma once

#include "base/units.hpp"
#include "engines/bpf/kernel/protocol.h"
#include "engines/bpf/ring.hpp"
#include "os/files/file.hpp"
#include "sonde/perf/event.hpp"

struct bpf_object;

namespace sonde::engines::bpf {

/// The BPF programs in the kernel, with their maps and the timers that run them. Nothing is pinned,
/// so the kernel removes all of it when the descriptors close, however Sonde ends.
class Programs {
public:
    struct Options {
        Nanoseconds interval = kMillisecond;
        /// False to sample only the processes given to `follow`, and their descendants.
        bool samples_all = false;
        /// If not -1, a descriptor of the only cgroup in which the timers run.
        int cgroup = -1;
        bool records_waits = false;
        /// The most bytes to copy of a stack; 0 for kLargestCopy.
        uint32_t stack_copy = 0;
    };

    /// Loads them, with their timers disabled.
    static Result<Programs> load(const Options& options);

    void follow(uint32_t pid);
    void enable();
    void disable();
    void set_interval(Nanoseconds interval);
    Nanoseconds interval() const { return interval_; }

    Ring& ring() { return ring_; }
    /// A descriptor that becomes readable when the ring has filled to a quarter. Ask for it anew
    /// before each wait.
    int prepare_wait();
    /// Has that descriptor become readable at each program's first sample from now on too, and at
    /// its first after the extent of its code has changed.
    void announce_new_code();
    /// The intervals that have left no record in the ring since the last call.
    uint64_t take_lost();
    /// Whether any context switch has left none since then.
    bool has_lost_switches();
    const Shared& shared() const { return *shared_; }

    /// These tell the programs what the recorder has learnt about stacks.
    void set_stack_end(const PageKey& key, uint64_t end);
    void set_hints(uint32_t pid, const ProcessHints& hints);
    /// Has the process's samples run that plan. False if the kernel has no room for it.
    bool set_plan(uint32_t pid, const Plan& plan);
    void remove_plan(uint32_t pid);

private:
    struct Closer {
        void operator()(bpf_object* object) const;
    };

    Result<> load_object(const Options& options, size_t ring_size);
    Result<> share_memory(const Options& options, size_t ring_size);
    Result<> open_events(const Options& options, std::span<const int> cpus);
    /// Has the next records written near the start of the ring, if that is empty.
    void rewind_ring();
    int program(const char* name) const;
    int map(const char* name) const;

    std::unique_ptr<bpf_object, Closer> object_;
    MapMemory<Shared> shared_;
    Ring ring_;
    int ring_descriptor_ = -1;
    /// An edge-triggered epoll, since the ring itself is readable whenever it is not empty.
    Handle wake_ups_;
    /// To tracepoints.
    std::vector<Handle> links_;
    /// Each has an event for each CPU.
    std::array<std::vector<perf::Event>, 2> timers_;
    std::vector<perf::Event> switches_;
    Nanoseconds interval_ = 0;
};

}  // namespace sonde::engines::bpf
