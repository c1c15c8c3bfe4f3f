#pragma once

#include <map>

#include "debugger/detour.hpp"
#include "engines/timer/target.hpp"

namespace sonde::engines::timer {

/// POSIX timers on the CPU clocks of another process's threads, created by injected system calls.
///
/// Their signal is the C library's own, which programs can neither block nor wait for. The process
/// is made to ignore it, so a timer does nothing unless its thread is traced. Linux 6.13 and later
/// suspend a timer whose signal was ignored, so each thread also has spare timers with longer
/// periods, which cause a stop at which to restart it.
class RemoteTimers {
public:
    static constexpr int kSignal = 32;
    /// Whether our own seccomp filters allow the calls that this makes.
    static bool are_allowed();
    static bool has_sent(const siginfo_t& info);
    static bool is_spare(const siginfo_t& info);
    /// Whether the signal is safe for that thread.
    static bool suits(const ThreadState& state);

    /// Makes the process ignore the signal, which is fatal by default, unless it has a handler.
    static bool disarm_signal(debugger::Injection& injection, const ThreadState& state);

    struct Plan {
        Nanoseconds interval = 0;
        /// Count only user time, so that the timer never expires inside a system call.
        bool user_time_only = false;

        bool operator==(const Plan&) const = default;
    };

    /// What `tid`'s timers were last set to, if it has any.
    std::optional<Plan> plan_of(uint32_t tid) const;
    /// Makes or restarts the timers of the thread `tid`.
    bool arm(debugger::Injection& injection, uint32_t tid, Plan plan);
    /// Has the thread's timers deleted by the next `sweep`.
    void forget(uint32_t tid);
    void forget_all();
    bool is_empty() const { return armed_.empty() && unused_.empty(); }
    bool needs_sweep() const { return !unused_.empty(); }
    void sweep(debugger::Injection& injection);
    /// Forgets the timers that an exec has deleted, since the program may have reused their ids,
    /// and has `sweep` delete those that an earlier recorder could not. A thread must be stopped.
    void revalidate(uint32_t pid);

private:
    struct Armed {
        Plan plan;
        /// The sampling timer, and then the spares.
        std::vector<int> timers;
    };

    std::map<uint32_t, Armed> armed_;
    std::vector<int> unused_;
    bool has_found_leftovers_ = false;
};

}  // namespace sonde::engines::timer
