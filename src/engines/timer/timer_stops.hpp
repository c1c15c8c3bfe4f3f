#pragma once

#include <set>

#include "engines/timer/remote_timers.hpp"
#include "engines/timer/tick_watch.hpp"
#include "engines/timer/tracees.hpp"

namespace sonde::engines::timer {

/// Stops threads by timers on their own CPU clocks, which needs no perf. It traces a thread while
/// the thread is active, and finds the ptrace stops at which timers can be created.
class TimerStops {
public:
    TimerStops(Tracees& tracees, debugger::Debugger& debugger, bool may_inject);

    void set_interval(Nanoseconds interval);
    Nanoseconds interval() const { return interval_; }
    /// Notes that the thread has used a CPU since the last call. Makes no ptrace call, so it need
    /// not run on the tracer thread.
    void note_activity(ThreadId id, bool is_running);
    /// Why the thread's timers cause no stops, if they do not.
    std::optional<journal::WalkEnd> obstacle(uint32_t tid) const;
    bool samples_kernel_time(ThreadId id) const;
    bool knows(uint32_t tid) const { return threads_.contains(tid); }
    void forget(ThreadId id);
    /// For a process whose exec has deleted its timers, or that is not to be traced any more.
    void forget_process(uint32_t pid);

    /// Traces the active threads, detaches the idle ones, and looks for a safe first stop in each
    /// process that needs timers.
    void serve();
    /// When `serve` must next be called, to the microsecond; 0 if any time will do.
    Nanoseconds due() const;
    /// Whether the stop is a sample.
    bool on_halt(const Tracees::Halt& halt);
    /// Ends a stop, after using it to create any timers that the process lacks.
    void resume(ThreadId id, const std::function<bool()>& is_same_program);
    /// As `resume`, for a thread that is stopped inside an exec.
    void resume_after_exec(ThreadId id);
    /// Notes that all threads were detached for a moment, so the kernel may have suspended timers.
    void note_release();

    /// From now on, each stop deletes its process's timers.
    void begin_to_finish();
    bool has_timers() const;

private:
    /// The state in which an ignored signal would find a thread. Such a signal interrupts a system
    /// call only while the thread is traced.
    enum class Exposure : uint8_t {
        kRunning,
        kUnknownWait,
        kHarmlessWait,
        kFragileWait,  // a wait that the signal would end early
    };
    struct Thread {
        ThreadId id;
        Exposure exposure = Exposure::kRunning;
        Nanoseconds active_at = 0;
        /// The previous `active_at`. The thread has run since then, so its present wait began
        /// later.
        Nanoseconds active_before = 0;
        /// The thread's CPU time at the last poll, and when its sampling timer was last armed or
        /// caused a stop.
        Nanoseconds cpu = 0;
        Nanoseconds cpu_at_stop = 0;
        /// The thread is left untraced until its CPU time reaches this.
        Nanoseconds traced_from_cpu = 0;
        bool was_untraced = false;
        /// Why the thread's timers could not be armed.
        std::optional<journal::WalkEnd> refusal;
    };
    struct Process {
        explicit Process(uint32_t pid) : ticks(pid) {}

        RemoteTimers timers;
        std::set<uint32_t> threads;
        bool uses_io_uring = false;
        Nanoseconds next_io_uring_check = 0;
        /// No first stop is sought before this.
        Nanoseconds next_try = 0;
        /// A thread that was waiting at the last try, with its activity then.
        std::optional<std::pair<uint32_t, debugger::Activity>> sleeper;
        uint32_t last_candidate = 0;
        TickWatch ticks;
        uint32_t watched_tid = 0;
        /// How often one of its threads was interrupted for a first stop that might have disturbed
        /// a system call.
        int risky_stops = 0;
    };

    Thread& thread_for(ThreadId id);
    RemoteTimers::Plan plan_for(const Process& process) const;
    /// How many intervals of CPU time the thread has used since the kernel may have suspended its
    /// timers.
    Nanoseconds intervals_overdue(const Thread& thread) const;
    bool needs_timers(const Thread& thread, const Process& process) const;
    bool should_trace(Thread& thread, Nanoseconds now);
    void seek_stop(const Thread& thread, Process& process, Nanoseconds now);
    bool stop_sleeper(uint32_t pid, Process& process);
    void maintain(ThreadId id, Process& process, const std::vector<uint32_t>& tids,
                  RemoteTimers::Plan plan);

    Tracees& tracees_;
    debugger::Debugger& debugger_;
    Nanoseconds interval_;
    bool may_inject_;
    std::map<uint32_t, Thread> threads_;
    std::map<uint32_t, Process> processes_;
    /// The threads that have run lately, or are traced.
    std::set<uint32_t> active_;
    bool has_changes_ = false;
    Nanoseconds next_audit_ = 0;
    bool is_finishing_ = false;
};

}  // namespace sonde::engines::timer
