#pragma once

#include <csignal>

#include "base/units.hpp"

/// One timer on one thread's own CPU clock. The timer signals only that thread, and only while the
/// thread runs, so a waiting thread is never woken and no thread is charged with another's time.
namespace sonde::in_process {

/// The period of the scheduler's tick. The kernel checks CPU timers only on a tick.
Nanoseconds tick() noexcept;
/// Whether a timer that expires in a system call sends its signal only when the call returns.
bool kernel_defers_timers() noexcept;

/// A thread's CPU clocks, as the kernel numbers them. The first two advance by a whole tick
/// whenever a tick finds the thread running.
enum class CpuClock : uint8_t { kAllTicks = 0, kUserTicks = 1, kPrecise = 2 };
/// The id of the clock of a thread of this process.
int cpu_clock_of(uint32_t tid, CpuClock clock = CpuClock::kPrecise) noexcept;

/// A timer's settings. They travel in the signal's `si_value`, so a late signal needs no state that
/// may be gone.
struct TimerKind {
    uint64_t interval : 40;
    /// The timer counts only ticks that find the thread in user mode, so it never expires in a
    /// system call.
    uint64_t user_time_only : 1;
    /// The thread had not registered, and another thread created this timer for it.
    uint64_t adopted : 1;
    /// Which copy of this code in the process owns the timer.
    uint64_t owner : 22;
};

/// Returns the running timer, or a negated error number.
int create_timer(uint32_t tid, TimerKind kind) noexcept;
void delete_timer(int timer) noexcept;

bool is_from_own_timer(const siginfo_t& info) noexcept;
TimerKind kind_of(const siginfo_t& info) noexcept;

}  // namespace sonde::in_process
