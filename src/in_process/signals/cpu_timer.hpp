#pragma once

#include <csignal>

#include "base/units.hpp"

/// One timer on one thread's own CPU clock. It signals only that thread, and only while that runs,
/// so a thread that waits is never woken and no thread is charged with another's time.
namespace sonde::in_process {

/// The kernel looks at CPU timers only on the scheduler's tick.
Nanoseconds tick() noexcept;
/// Whether a timer that falls due in a system call sends its signal only when that call is over.
bool kernel_defers_timers() noexcept;

/// The id of the clock of a thread of this process.
int cpu_clock_of(uint32_t tid, bool user_time_only = false) noexcept;

/// It fits in a signal, so that a late one needs no state that may be gone.
struct TimerKind {
    uint64_t interval : 40;
    /// It counts only the ticks that find the thread in user mode, so it never falls due in a call.
    uint64_t user_time_only : 1;
    /// Another thread has found this one, which had not registered.
    uint64_t adopted : 1;
    /// Its first expiry lay before it was set.
    uint64_t early : 1;
    /// Which copy of this code in the process it belongs to.
    uint64_t owner : 21;
};

/// Returns the running timer, or a negated error number.
int create_timer(uint32_t tid, TimerKind kind) noexcept;
void delete_timer(int timer) noexcept;

bool is_from_own_timer(const siginfo_t& info) noexcept;
TimerKind kind_of(const siginfo_t& info) noexcept;
/// How many intervals the signal stands for, which may be none. Call it once, in the handler.
int64_t count_expiries(const siginfo_t& info) noexcept;
void forget_timer_after_fork() noexcept;

}  // namespace sonde::in_process
