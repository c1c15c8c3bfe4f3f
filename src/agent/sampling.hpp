#pragma once

#include "agent/engines.hpp"
#include "trace/budget.hpp"

namespace sonde::agent {

/// Chooses an engine, drives it, and changes to the other when that serves the program better.
class Sampling {
public:
    /// It begins halted.
    Sampling(const Settings& settings, Choice choice, trace::EventSink& sink);
    Sampling(const Sampling&) = delete;
    Sampling& operator=(const Sampling&) = delete;
    ~Sampling();

    /// These do nothing if it is so already.
    Result<> run();
    void halt();
    /// After a failure it goes on at the old rate.
    Result<> set_rate(double rate);

    /// Lowers or restores the rate, by what the library has used. Returns whether it did.
    bool keep_to_budget();

    /// Does what is due, and returns when it wants the next call.
    Nanoseconds poll();
    void drain();

    /// Declares everything afresh, for a new journal or after a gap in the present one.
    void begin_period();
    void begin_segment() { tracker_.restart(describe()); }
    /// What the host has used in this period, while it was sampled.
    trace::UsageEvent usage() const;
    /// Counts what it has used in this period under an earlier session.
    void begin_with_usage(const trace::UsageEvent& used) { used_ = used; }

    trace::Tracker& tracker() { return tracker_; }
    trace::Tracker::Process& process() { return process_; }
    const Choice& choice() const { return choice_; }
    Nanoseconds interval() const { return interval_; }

private:
    trace::RecordingEvent describe() const;
    Nanoseconds choose_interval() const;
    void tell_of_budget();
    Result<> start_engine();
    Result<> change_to(Choice choice);

    const Settings& settings_;
    Choice choice_;
    double rate_;
    trace::Budget budget_;
    /// What the engines have used on the host's threads.
    Nanoseconds borrowed_time_ = 0;
    Nanoseconds interval_;
    Nanoseconds start_;
    Nanoseconds wall_start_;
    trace::Tracker tracker_;
    trace::Tracker::Process& process_;
    std::unique_ptr<engines::local::Engine> engine_;
    bool is_running_ = false;
    /// When to open perf_event, if that has been put off.
    std::optional<Nanoseconds> open_at_;
    Nanoseconds choose_again_at_;
    /// The host's use in this period until the last halt, and its total when it last began to run.
    trace::UsageEvent used_;
    trace::UsageEvent total_at_run_;
};

}  // namespace sonde::agent
