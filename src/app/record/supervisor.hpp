#pragma once

#include "app/launch/command.hpp"
#include "app/launch/signals/signals.hpp"
#include "app/record/options.hpp"
#include "app/record/sampling.hpp"
#include "tracking/side_files/watcher.hpp"

namespace sonde::record {

/// What is recorded: a launched command or running processes. It decides when the recording ends.
class Subject {
public:
    virtual ~Subject() = default;

    virtual std::string description() const = 0;
    /// Called once the engine is ready.
    virtual Result<> start() = 0;
    /// The status to exit with if `start` failed.
    virtual int failure_status() = 0;

    virtual void on_signal(launch::Signals::Request request) = 0;
    /// Called after each round of the engine, so it must be cheap.
    virtual bool is_over(engines::Engine& engine, Nanoseconds now) = 0;
    /// Called a few times a second.
    virtual void check(engines::Engine& engine, Nanoseconds now, Nanoseconds cpu_time) = 0;
    /// The CPU time used so far. This call is slow.
    virtual journal::UsageEvent usage(engines::Engine& engine) = 0;
    /// Called once the engine has stopped. Returns the total CPU time.
    virtual journal::UsageEvent finish(engines::Engine& engine, bool timed_out) = 0;
    /// Waits briefly for the processes that `finish` has asked to exit.
    virtual void await_exit() {}
    /// Called once the profile is saved. Returns the status to exit with.
    virtual int conclude() = 0;
};

/// Where a recording's events go.
class Journaling : public journal::EventSink {
public:
    /// Called after each round of the engine. Returns when it wants the next call at the latest.
    virtual Nanoseconds poll(Subject& /*subject*/, Sampling& /*sampling*/,
                             side_files::Watcher& /*watcher*/, Nanoseconds /*now*/) {
        return INT64_MAX;
    }
    /// Whether the recording should end, though its subject goes on. It must be cheap.
    virtual bool has_enough() const { return false; }
    /// Called with each request, before the subject gets it.
    virtual void on_signal(launch::Signals::Request /*request*/) {}
    /// Called a few times a second, with the CPU time that the engine has measured. A failure ends
    /// the recording.
    virtual Result<> flush(journal::UsageEvent so_far) = 0;
    /// Called last, with the total CPU time.
    virtual Result<> close(Sampling& sampling, journal::UsageEvent total) = 0;
};

/// Drives an engine, within the budget, until the subject is over, the duration has passed, or the
/// journal has enough or cannot be written, which is the only error.
Result<> supervise(Subject& subject, Sampling& sampling, side_files::Watcher& watcher,
                   Journaling& journal, launch::Signals& signals, const Options& options);

/// The larger of the engine's and the scheduler's CPU time, split into user and kernel time in the
/// scheduler's proportion.
journal::UsageEvent usage_of(Nanoseconds counted, launch::CpuTimes scheduled);

}  // namespace sonde::record
