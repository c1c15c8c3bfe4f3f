#pragma once

#include <map>
#include <set>

#include "debugger/detour.hpp"
#include "engines/timer/target.hpp"
#include "engines/timer/watchdog.hpp"

namespace sonde::engines::timer {

/// How long a thread stays traced in a call that an ignored signal would end early.
constexpr Nanoseconds kTracedInFragileWait = 20 * kMillisecond;

/// The threads that are being traced. A traced thread stops only when it gets a signal, and signals
/// that are not ours are passed on at once. Only the tracer thread may use this class.
class Tracees {
public:
    /// A ptrace stop that the caller must end with `resume` or `detach`. Only `detach` keeps a job
    /// control stop in force.
    struct Halt {
        enum class Cause : uint8_t { kOwnSignal, kInterrupt, kJobControl, kExec };
        ThreadId id;
        Cause cause;
        Position position;
        /// Describes the signal, for kOwnSignal.
        siginfo_t info;
        /// One of the program's own signals came first, so the thread is no longer where our signal
        /// found it.
        bool is_displaced = false;
    };
    using IsOwnSignal = std::function<bool(uint32_t tid, const siginfo_t&)>;
    /// Whether the thread still runs the program that was found safe to trace. An untraced thread
    /// can call exec at any moment.
    using RunsKnownProgram = std::function<bool(ThreadId)>;

    /// `may_use_timers` is false if a seccomp filter forbids us POSIX timers.
    Tracees(IsOwnSignal is_own_signal, RunsKnownProgram runs_known_program, bool may_use_timers)
        : is_own_signal_(std::move(is_own_signal)),
          runs_known_program_(std::move(runs_known_program)),
          may_use_timers_(may_use_timers) {}

    /// Returns 0 or errno, which is EAGAIN if the thread has begun another program.
    int seize(ThreadId id);
    bool has(uint32_t tid) const { return traced_.contains(tid); }
    const std::map<uint32_t, ThreadId>& all() const { return traced_; }
    /// Stops a traced thread wherever it is.
    void interrupt(uint32_t tid);
    static bool is_harmless_to_interrupt(ThreadId id, const Position& wait,
                                         debugger::Debugger& debugger);
    /// Traces and stops a thread that is blocked where a stop is harmless. False for any other
    /// thread.
    bool interrupt_wait(ThreadId id, debugger::Debugger& debugger);
    /// Traces and stops a thread, unless it has run since its activity was `waiting`.
    bool interrupt_if_unchanged(ThreadId id, debugger::Debugger& debugger,
                                std::optional<debugger::Activity> waiting);
    /// How many have been interrupted, and are still expected to stop.
    size_t interrupted_count() const { return interrupted_.size(); }
    bool is_interrupted(uint32_t tid) const { return interrupted_.contains(tid); }

    /// Returns once a thread may have stopped, or `timeout` has passed.
    static void await_stop(Nanoseconds timeout);
    /// Returns the next stop for the caller, without blocking.
    std::optional<Halt> next();
    /// The thread goes on without the signal, and stays traced.
    static void resume(uint32_t tid);
    void detach(uint32_t tid, int signal = 0);
    /// Ends an injection in the stopped thread, and detaches the thread.
    void finish(ThreadId id, debugger::Injection& injection);

    /// Makes `should_end_thread` true. The tracer thread's exit then detaches all threads,
    /// including running ones.
    void release_all() { should_end_thread_ = true; }
    /// The same, if any thread of the process is traced.
    void release(uint32_t pid);
    bool should_end_thread() const {
        return (should_end_thread_ && !traced_.empty()) || (watchdog_ && watchdog_->has_fired());
    }
    /// Call before the tracer thread exits. Handles the stops that are about to arrive, since each
    /// may need a system call repaired or a setuid exec repeated.
    void settle();
    /// For a new tracer thread.
    void clear();
    /// For a thread that has exited.
    void forget(uint32_t tid) { transfers_.forget(tid); }
    std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

private:
    std::optional<Halt> on_stop(ThreadId id, int status, bool was_interrupted);
    std::vector<uint32_t> siblings_of(ThreadId id) const;
    bool is_about_to_stop(ThreadId id);
    std::optional<Halt> on_exec(ThreadId id);
    std::optional<Halt> on_fork(ThreadId id);
    void pass_on(ThreadId id, int signal);
    /// Undoes the effect of our wake-up on the thread's system call. Returns the thread's position.
    Position undo_wakeup(debugger::Tracee& tracee, int signal, bool may_have_cut_transfer);

    IsOwnSignal is_own_signal_;
    RunsKnownProgram runs_known_program_;
    bool may_use_timers_;
    /// Armed while any thread is traced.
    std::optional<Watchdog> watchdog_;
    std::map<uint32_t, ThreadId> traced_;
    /// The interrupted threads, each with the time at which to give up, as a frozen thread never
    /// stops.
    std::map<uint32_t, Nanoseconds> interrupted_;
    /// By pid, the process's TaskStatus::image when one of its threads was last seized.
    HashMap<uint32_t, uint64_t> images_;
    std::set<uint32_t> displaced_;
    debugger::TransferRepair transfers_;
    bool should_end_thread_ = false;
    std::vector<std::string> warnings_;
};

}  // namespace sonde::engines::timer
