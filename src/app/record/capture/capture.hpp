#pragma once

#include "os/clock.hpp"
#include "tracking/module.hpp"

namespace sonde::record {

/// One way of sampling, as the supervisor drives it.
class Capture {
public:
    virtual ~Capture() = default;

    /// Writes the first events. `sink` must outlive all later calls.
    virtual void begin(journal::EventSink& sink, journal::RecordingEvent recording) = 0;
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

    /// From now on, one sample is to stand for `divisor`.
    virtual void slow_down(uint32_t /*divisor*/) {}
    /// Whether that does anything.
    virtual bool can_slow_down() const { return false; }

    /// The present period is to end at `time`.
    virtual void plan_period_end(Nanoseconds /*time*/) {}
    /// Called after each round from then on. Once it has passed on all of the period, it gives the
    /// moment at which that has ended, and must pass on nothing until `begin_period`.
    virtual std::optional<Nanoseconds> end_period() { return monotonic_now(); }
    /// Writes the first events again, for a sink that has forgotten all.
    virtual void begin_period(Nanoseconds start, Nanoseconds wall_start) = 0;

    /// Those that it is sure are still the targets'.
    virtual std::vector<uint32_t> live_pids() = 0;
    virtual std::vector<tracking::HeldFile> held_files() = 0;
};

}  // namespace sonde::record
