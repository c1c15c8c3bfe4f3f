#pragma once

#include <random>
#include <set>

#include "engines/suspend/account.hpp"
#include "engines/suspend/past_waiters.hpp"
#include "engines/suspend/targets.hpp"
#include "engines/suspend/wait_reader.hpp"
#include "sampling/copy_plan.hpp"
#include "tracking/waits/held_blame.hpp"

namespace sonde::engines::suspend {

/// Samples processes by stopping their running threads for a moment. One thread drives it.
class SuspendEngine {
public:
    struct Options {
        Nanoseconds interval = kMillisecond;
        bool records_waits = false;
        runtimes::RuntimeKinds runtimes;
        /// Guest mode: another engine records too, and the caller adds the threads that this engine
        /// samples.
        bool is_guest = false;
        /// Called for stops that other users of the debugger have requested.
        std::function<void(const debugger::Stop&)> on_other_stop;
        /// The least time between two stops of a thread whose process has no runtime.
        Nanoseconds native_gap = 0;
    };
    /// A stop takes tens of microseconds.
    static constexpr double kMaxRate = 10'000;

    SuspendEngine(debugger::Debugger& debugger, tracking::Tracker& tracker, Options options);
    SuspendEngine(const SuspendEngine&) = delete;
    SuspendEngine& operator=(const SuspendEngine&) = delete;

    /// Waits until samples are due, `wake` is readable or `timeout` has passed, and takes them.
    void poll(int wake, Nanoseconds timeout);
    bool targets_gone();
    Nanoseconds measure_cpu_time() const;
    std::vector<uint32_t> live_pids() const { return targets_.pids(); }
    /// Weights come from the threads' CPU clocks, so they stay correct when the interval changes.
    void set_interval(Nanoseconds interval);
    /// Writes the waits up to now, so that none is charged to the next period.
    void flush_waits();
    void stop();

    // For guest mode (`Options::is_guest`).
    /// `is_guest` says that the other engine reports the thread's process to the tracker.
    void add(const debugger::Birth& birth, bool is_guest);
    void remove(uint32_t tid);
    /// A thread that was born under this engine, and may never have been added, is about to exit
    /// after `cpu` in all. `period` is as in debugger::Stop.
    void note_final_clock(tracking::Moment exit, Nanoseconds cpu, Nanoseconds period);
    /// Drops a process that the other engine has begun to follow.
    void abandon(uint32_t pid);
    bool has(uint32_t tid) const { return threads_.contains(tid); }
    /// Whether this engine, and not the other, reports the process to the tracker.
    bool follows(uint32_t pid) const { return targets_.follows(pid); }
    bool is_idle() const { return threads_.empty(); }
    /// The processes that can no longer be stopped.
    const std::set<uint32_t>& refused() const { return refused_; }
    /// Handles the stops that other users of the debugger have requested.
    void serve_stops();
    sampling::ProcessRuntimes& process_runtimes() { return runtimes_; }

private:
    /// A long wait is written in parts, so that a crash loses little and the timeline shows it.
    static constexpr Nanoseconds kLongestWait = 100 * kMillisecond;

    struct Thread {
        debugger::ThreadId id;
        Nanoseconds born = 0;
        Account account;
        /// As of the last poll or stop.
        debugger::Activity seen;
        bool is_unseen = true;
        bool is_running = false;
        /// A poll has found it gone.
        bool was_missed = false;
        /// It has got a CPU more than once since the previous poll, and no wait has been polled
        /// since.
        bool switches_often = false;
        /// The thread was not running at the previous poll.
        bool has_just_woken = true;
        bool shares_our_cpu = false;
        uint32_t cpu = 0;
        Nanoseconds polled_at = 0;
        Nanoseconds poll_gap = 0;
        /// When the thread was last known to be alive. Its exit is recorded at this time, so that
        /// it never overlaps a successor.
        Nanoseconds alive_at = 0;
        /// When the recorder woke for the round that requested the thread's stop; 0 if it woke
        /// late.
        Nanoseconds timer_fired_at = 0;
        Nanoseconds no_stop_before = 0;
        int refusals = 0;
        /// Why the thread got no stops, as of the last poll.
        std::optional<journal::WalkEnd> obstacle;
        /// Kernel time that no sample can stand for, and that has not been written yet.
        Nanoseconds in_kernel = 0;
        sampling::CopyPlan copy_plan;
        /// The stack at which the thread is blocked, and the waiting time that has not been written
        /// yet.
        std::optional<tracking::KeptStack> wait;
        Nanoseconds waited = 0;
        tracking::OwnerTrail trail;
        PastWaiters past_waiters;
        uint32_t waiting_tid = 0;
        /// The runtime's logical thread that is waiting, and whether it waits for the runtime's
        /// lock.
        Address logical_thread = 0;
        bool waits_for_lock = false;
        /// No runtime was attached when the wait was read.
        bool predates_runtime = false;

        bool has_waited_lately(Nanoseconds now) const {
            return trail.start() != 0 && now - trail.start() < kLongestWait;
        }
    };

    void add_births();
    void run_round();
    void wait_and_run_round(int wake, Nanoseconds timeout);
    void collect_stops();
    /// With a debugger that does not interrupt threads, waits for the requested stops, which come a
    /// moment after the request.
    void await_stops();
    /// A context switch on our CPU within this time of our timer's expiry is attributed to our
    /// wake-up.
    Nanoseconds timer_window() const;
    /// False if the thread is gone.
    bool poll_thread(Thread& thread);
    void poll_waiting(Thread& thread, Nanoseconds now);
    void ask_to_stop(Thread& thread);
    void note_refusal(Thread& thread);
    void note_obstacle(Thread& thread, Nanoseconds now);
    /// Returns the part of `cpu` that a sample can stand for.
    Nanoseconds without_kernel_time(Thread& thread, Nanoseconds cpu, Nanoseconds time);
    /// Both return the CPU time that a sample stands for.
    Nanoseconds claim_kernel_time(Thread& thread, Nanoseconds length);
    Nanoseconds claim_cpu_time(Thread& thread, debugger::Activity now, Nanoseconds time,
                               Nanoseconds period);
    void write_kernel_time(Thread& thread, Nanoseconds time);
    /// Writes the CPU time that no sample stands for, so that the totals stay correct.
    void write_unsampled_time(Thread& thread, Nanoseconds time);
    void sample(Thread& thread, const debugger::Stop& stop);
    bool is_valid_cpu_sample(const Thread& thread, const debugger::Position& position,
                             debugger::Activity now, Nanoseconds time) const;
    Nanoseconds share_of_unseen_time(const Thread& thread, Nanoseconds own);
    /// False if the wait's stack cannot be read now.
    bool begin_wait(Thread& thread, Nanoseconds now);
    void write_unseen_wait(const Thread& thread, Nanoseconds length, Nanoseconds now,
                           journal::WaitKind kind = journal::WaitKind::kUnknown);
    void write_wait_so_far(Thread& thread, Nanoseconds now);
    /// Has the owners that `parts` has glimpses of checked for the lock at their next samples.
    void watch_owners(const Thread& thread, std::span<const tracking::Blame> parts,
                      Nanoseconds now);
    /// Lets the sample that `holder` has had at `time` stand for those waits.
    void blame_sample(const Thread& holder, std::span<const PastWaiters::Wait> waits,
                      Nanoseconds time);
    /// For a wait that is over, as far as the thread is concerned.
    void end_wait(Thread& thread, Nanoseconds time);
    /// For one that an exit or the end of the recording cuts off, and so no other thread has ended.
    void drop_wait(Thread& thread, Nanoseconds time);
    /// The thread that the walker's last stack belongs to.
    uint32_t tid_for(const Thread& thread, Nanoseconds time);
    bool has_wait_changed(const Thread& thread);

    debugger::Debugger& debugger_;
    tracking::Tracker& tracker_;
    Options options_;
    const Clock& clock_ = debugger_.clock();
    sampling::ProcessRuntimes runtimes_{options_.runtimes, debugger_, tracker_, clock_};
    sampling::StackWalker walker_{debugger_, &runtimes_};
    WaitReader wait_reader_{debugger_, walker_};
    Targets targets_;
    tracking::HeldBlame held_blame_{tracker_};
    std::map<uint32_t, Thread> threads_;
    /// The threads that were running when last polled. The others are polled in rotation, starting
    /// after `last_idle_`.
    std::set<uint32_t> running_;
    uint32_t last_idle_ = 0;
    /// Whether the last round ran out of time before it had polled every idle thread.
    bool has_poll_backlog_ = false;
    /// The recorder was stopped or got no CPU before this round, so it does not know where threads
    /// waited meanwhile.
    bool was_recorder_stalled_ = false;
    /// By pid: the CPU time of bursts that ended between polls. It is added to later samples of
    /// bursts.
    HashMap<uint32_t, Nanoseconds> unseen_time_;
    std::set<uint32_t> refused_;
    Nanoseconds ended_cpu_time_ = 0;
    Nanoseconds round_start_ = 0;
    Nanoseconds next_round_ = 0;
    /// How long our timer usually takes to wake us: an estimate of the lower quartile.
    Nanoseconds usual_lateness_ = 0;
    std::minstd_rand random_;
};

}  // namespace sonde::engines::suspend
