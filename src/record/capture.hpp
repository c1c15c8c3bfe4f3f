#pragma once

#include "trace/module.hpp"

namespace sonde::record {

/// One way of sampling, as the supervisor drives it.
class Capture {
public:
    virtual ~Capture() = default;

    /// Writes the first events. `sink` must outlive all later calls.
    virtual void begin(trace::EventSink& sink, trace::RecordingEvent recording) = 0;
    /// Takes in one more process: the command's next run before its exec, or a cgroup's newcomer.
    virtual Result<> follow(uint32_t /*pid*/) { return {}; }
    /// Waits until `wake` is readable or `timeout` has passed at the latest, and passes on what has
    /// come.
    virtual void pump(int wake, Nanoseconds timeout) = 0;
    /// Whether every process that it watched has exited.
    virtual bool targets_gone() = 0;
    /// What they have used so far, by its own count.
    virtual Nanoseconds measure_cpu_time() = 0;
    /// Stops sampling, and passes on the last events.
    virtual void stop() = 0;

    /// Those that it is sure are still the targets'.
    virtual std::vector<uint32_t> live_pids() = 0;
    virtual std::vector<trace::HeldFile> held_files() = 0;
};

}  // namespace sonde::record
