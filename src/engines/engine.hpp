#pragma once

#include "base/feedback.hpp"
#include "engines/refusal.hpp"
#include "engines/request.hpp"
#include "os/clock.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines {

/// How often libsonde's worker thread wakes when nothing needs it sooner. Waking with cold caches
/// is most of what the worker costs, so all its regular work falls on multiples of this.
constexpr Nanoseconds kPollEvery = 200 * kMillisecond;
/// Keeps the data that a crash can lose well under one second.
constexpr Nanoseconds kFlushEvery = 3 * kPollEvery;

/// Decides when to sample, and reports samples, threads and mappings to a tracker. One thread
/// drives it: the command's main thread, or libsonde's worker. That driver owns the tracker, and
/// with it the periods and the binaries that are held open. Destroying an engine stops it.
///
/// An in-process engine samples the process that it is in (Scope::kSelf). An external engine
/// samples other processes.
class Engine {
public:
    /// `poll` returns this to be called again at once, when it does its own waiting.
    static constexpr Nanoseconds kAtOnce = 0;

    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    virtual ~Engine() = default;

    /// Fills in how the engine samples, which may differ from the request.
    virtual void describe(journal::RecordingEvent& recording) const = 0;
    /// Begins sampling. `tracker` must outlive the engine. Only an in-process engine can start
    /// again after `stop`, and then with the same tracker.
    virtual Result<> start(tracking::Tracker& tracker) = 0;
    /// Does the work that is due, and returns the time at which it wants the next call. An engine
    /// that must wait for its own sources, such as rings or tracees, does so here: until `wake` is
    /// readable (-1 for none) or `timeout` has passed at the latest.
    virtual Nanoseconds poll(int wake, Nanoseconds timeout) = 0;
    /// Stops sampling, and reports the last samples.
    virtual void stop() = 0;

    /// The present time between samples; 0 if it takes none.
    virtual Nanoseconds interval() const = 0;
    /// Sets the interval as near to `wanted` as possible, if the engine has Feature::kRateChanges.
    /// An in-process engine must be stopped first.
    virtual void set_interval(Nanoseconds /*wanted*/) {}

    /// Reports buffered events, and returns the time up to which the events are complete. If it
    /// returns nothing, call `poll` and `flush` again.
    virtual std::optional<Nanoseconds> flush() { return monotonic_now(); }
    /// Announces that the next `flush` is for the events up to `time`; INT64_MAX for no such limit.
    /// An engine that learns of events late and in batches then holds back the later ones.
    virtual void set_cutoff(Nanoseconds /*time*/) {}
    /// The tracker has begun a new file after a `flush`. The engine declares again what it has
    /// written to the tracker's sink directly.
    virtual void redeclare() {}

    // What an external engine knows about its targets.
    /// Adds a process: the command's next run before its exec, or a process that has joined the
    /// cgroup.
    virtual Result<> follow(uint32_t /*pid*/) { return {}; }
    virtual bool targets_gone() { return false; }
    /// The CPU time that the targets have used so far, by the engine's own count.
    virtual Nanoseconds measure_cpu_time() { return 0; }
    /// Only pids that certainly still belong to targets, since the caller may send them signals.
    virtual std::vector<uint32_t> live_pids() { return {}; }

    // What an in-process engine knows about its host.
    /// The CPU time that the engine's code has used on the host's threads since the last call.
    virtual Nanoseconds take_host_cpu_time() { return 0; }
    /// Why the automatic choice should switch to the next engine, once sampling has revealed a
    /// reason.
    virtual std::optional<Obstacle> shortcoming() const { return std::nullopt; }
};

using Opened = OrRefusal<std::unique_ptr<Engine>>;

/// One row in a table of engines. Rows may share a name if no request fits two of them.
struct EngineKind {
    std::string_view name;
    Abilities abilities;
    /// Finds out whether the engine works here, and prepares it and any command. It is called only
    /// with a request that the abilities fit. `feedback` must outlive an external engine.
    Opened (*open)(const Request& request, Feedback& feedback) = nullptr;
};

}  // namespace sonde::engines
