#pragma once

#include "lib/core/engine_choice.hpp"
#include "session/budget.hpp"

namespace sonde::lib {

/// Drives an engine and owns its tracker. Under the automatic choice, it changes the engine when
/// another serves the program better.
class Sampling {
public:
    /// It begins halted. `choice` is the outcome of `request`. It has no engine if none can run any
    /// more, as after chroot, and only the samples so far are still to be handed out.
    Sampling(const Settings& settings, engines::Request request, engines::Choice choice,
             journal::EventSink& sink);
    Sampling(const Sampling&) = delete;
    Sampling& operator=(const Sampling&) = delete;
    ~Sampling();

    /// These do nothing if it is running, or halted, already.
    Result<> run();
    void halt();
    /// After a failure it goes on at the old rate.
    Result<> set_rate(double rate);

    /// Lowers or restores the rate, by the CPU time that the library has used. Returns whether it
    /// did.
    bool keep_to_budget();

    /// Does what is due, and returns when it wants the next call.
    Nanoseconds poll();
    void drain();

    /// Declares everything afresh, for a new journal or after a gap in the present one.
    void begin_period();
    void begin_segment() { tracker_.restart(describe()); }
    /// The host's CPU time in this period, while it was sampled.
    journal::UsageEvent usage() const;
    /// Counts the CPU time that the host has used in this period under an earlier session.
    void begin_with_usage(const journal::UsageEvent& used) { used_ = used; }

    tracking::Tracker& tracker() { return tracker_; }
    tracking::Tracker::Process& process() { return process_; }
    const engines::Choice& choice() const { return choice_; }
    Nanoseconds interval() const;

private:
    journal::RecordingEvent describe() const;
    bool samples_cpu() const { return settings_.samples_cpu && choice_.engine; }
    /// Whether the choice holds only until the process has shown that it is not short-lived.
    bool is_provisional() const;
    /// Gives the engine, which must be stopped, the rate that the budget allows.
    void apply_rate();
    void note_budget();
    Result<> start_engine();
    Result<> change_to(engines::Choice choice);
    /// Rejects the engine for `obstacle`, and starts the next candidate.
    Result<> fall_back(engines::Obstacle obstacle);

    const Settings& settings_;
    engines::Request request_;
    engines::Choice choice_;
    double rate_;
    session::Budget budget_;
    /// The CPU time that the engines have used on the host's threads.
    Nanoseconds host_cpu_time_ = 0;
    Nanoseconds start_;
    Nanoseconds wall_start_;
    tracking::Tracker tracker_;
    tracking::Tracker::Process& process_;
    /// Whether an engine has ever been started.
    bool has_started_ = false;
    bool is_running_ = false;
    /// When to start the engine, if that has been put off.
    std::optional<Nanoseconds> start_at_;
    Nanoseconds choose_again_at_;
    /// The host's CPU time in this period until the last halt, and its total when it last began to
    /// run.
    journal::UsageEvent used_;
    journal::UsageEvent total_at_run_;
};

}  // namespace sonde::lib
