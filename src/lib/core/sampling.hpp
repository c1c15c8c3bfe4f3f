#pragma once

#include "lib/core/engines.hpp"
#include "session/budget.hpp"

namespace sonde::lib {

/// Chooses an engine, drives it, and changes to the other when that serves the program better.
class Sampling {
public:
    /// It begins halted.
    Sampling(const Settings& settings, Choice choice, journal::EventSink& sink);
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
    journal::UsageEvent usage() const;
    /// Counts what it has used in this period under an earlier session.
    void begin_with_usage(const journal::UsageEvent& used) { used_ = used; }

    tracking::Tracker& tracker() { return tracker_; }
    tracking::Tracker::Process& process() { return process_; }
    const Choice& choice() const { return choice_; }
    Nanoseconds interval() const { return interval_; }

private:
    journal::RecordingEvent describe() const;
    Nanoseconds choose_interval() const;
    void tell_of_budget();
    Result<> start_engine();
    Result<> change_to(Choice choice);

    const Settings& settings_;
    Choice choice_;
    double rate_;
    session::Budget budget_;
    /// What the engines have used on the host's threads.
    Nanoseconds borrowed_time_ = 0;
    Nanoseconds interval_;
    Nanoseconds start_;
    Nanoseconds wall_start_;
    tracking::Tracker tracker_;
    tracking::Tracker::Process& process_;
    std::unique_ptr<engines::Engine> engine_;
    bool is_running_ = false;
    /// When to open perf_event, if that has been put off.
    std::optional<Nanoseconds> open_at_;
    Nanoseconds choose_again_at_;
    /// The host's use in this period until the last halt, and its total when it last began to run.
    journal::UsageEvent used_;
    journal::UsageEvent total_at_run_;
};

}  // namespace sonde::lib
