#pragma once

#include "engines/perf/exit_watch.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines {

/// Compares each thread's samples with the time that it has run, and reports the differences as
/// balances. Records of context switches give that time even for a thread that lives for
/// microseconds. They leave out the switches themselves and include stolen time, so each process's
/// own CPU clock corrects them.
class CpuAccounts {
public:
    /// What the samples can fall in.
    enum class Coverage : uint8_t {
        kUserMode,    // a timer for each thread, which leaves out the kernel
        kBothModes,   // the same with the kernel; it misses a thread's last part, and its switches
        kEverything,  // a timer for each CPU
    };

    CpuAccounts(tracking::Tracker& tracker, Nanoseconds interval, Coverage coverage)
        : tracker_(tracker), interval_(interval), coverage_(coverage) {}

    void on_fork(tracking::Moment child);
    void on_switch(tracking::Moment moment, bool out);
    /// The tracker must still have the old program, or the thread, during these two.
    void on_exec(tracking::Moment moment);
    void on_exit(tracking::Moment moment);
    /// Samples are missing for this cause, until the next `settle`. kShortBursts means that only
    /// records of context switches are.
    void on_loss(journal::WalkEnd cause);
    /// For each sample that is written: perf's own, or one of a CPU timer.
    void count(tracking::Moment moment, Nanoseconds weight);
    void count_tick(tracking::Moment moment, Nanoseconds weight);
    /// For a sample of a thread that is still at work after the record of its exit.
    void count_after_exit(uint32_t pid, Nanoseconds weight);

    /// From `begin_ticks` to `end_ticks`, a CPU timer samples what perf cannot.
    void begin_ticks(tracking::Moment moment);
    void end_ticks(tracking::Moment moment);
    /// How long the thread has run since it was first seen.
    Nanoseconds age(tracking::Moment moment) const;
    /// 0 for a thread that is not known.
    uint32_t pid_of(uint32_t tid) const;
    bool follows(uint32_t pid) const { return processes_.contains(pid); }

    /// Reads the clocks of the processes that have run. Pass on the records up to now before
    /// `settle`.
    void read_clocks();
    void settle(Nanoseconds now);
    /// Settles one process, whose CPU clock shows `clock` at `time`. 0 means no reading.
    void settle_process(uint32_t pid, Nanoseconds time, Nanoseconds clock);
    /// The CPU time of all threads up to `now`, until which the records must have been passed on.
    Nanoseconds total(Nanoseconds now) const;
    /// The caller polls it.
    ExitWatch& exits() { return exits_; }

private:
    struct Thread {
        uint32_t pid = 0;
        std::optional<Nanoseconds> running_since;
        /// Up to `running_since`.
        Nanoseconds ran = 0;
        /// The value of `ran` at the last settling.
        Nanoseconds settled = 0;
        /// Since the last settling.
        Nanoseconds sampled = 0;
        Nanoseconds sampled_by_perf = 0;
        uint32_t switches = 0;
        bool has_ticks = false;
    };
    struct Process {
        size_t thread_count = 0;
        /// The threads that have run since the last settling.
        boost::unordered_flat_set<uint32_t> active;
        /// What its CPU clock should show by the threads' settled time. Nothing before the first
        /// reading, for a process that is older than the recording.
        std::optional<Nanoseconds> expected_clock;
        /// The kernel's work for the threads that have exited since the last settling, counted in
        /// context switches.
        uint64_t switches_of_exited = 0;
        /// From `read_clocks`.
        Nanoseconds clock = 0;
    };

    Thread& thread_of(tracking::Moment moment);
    Thread& activate(tracking::Moment moment);
    /// Returns the thread's balance since the last settling.
    Nanoseconds take_balance(Thread& thread, Nanoseconds time);
    void settle_thread(tracking::Moment moment, Thread& thread);
    void correct(uint32_t pid, Nanoseconds time,
                 std::span<const std::pair<uint32_t, double>> shares, double share_of_exited,
                 Nanoseconds difference);
    void remove(uint32_t tid);
    bool is_sampled_to_its_end(const Thread& thread) const {
        return thread.has_ticks || coverage_ == Coverage::kEverything;
    }
    journal::WalkEnd cause_for(const Thread& thread) const;
    /// False after a handover, since the other engine keeps its own accounts.
    bool is_ours(tracking::Moment moment) const;
    void write(tracking::Moment moment, Nanoseconds balance, journal::WalkEnd cause);

    tracking::Tracker& tracker_;
    Nanoseconds interval_;
    Coverage coverage_;
    ExitWatch exits_{tracker_, coverage_ == Coverage::kEverything};
    HashMap<uint32_t, Thread> threads_;
    HashMap<uint32_t, Process> processes_;
    std::optional<journal::WalkEnd> loss_;
    /// Of all threads, with the corrections.
    Nanoseconds settled_ = 0;
};

}  // namespace sonde::engines
