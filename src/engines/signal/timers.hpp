#pragma once

#include <csignal>
#include <optional>

#include "engines/local/threads.hpp"

/// A timer on each thread's own CPU clock. It signals only that thread, and only while that runs,
/// so a thread that waits is never woken and no thread is charged with another's time.
namespace sonde::engines::signal {

/// The kernel looks at CPU timers only on the scheduler's tick.
Nanoseconds tick() noexcept;

/// From now on threads that register arm themselves, with `signal` at `interval`; 0 for none. The
/// timers that they have set so far are deleted.
void set_timer_plan(int signal, Nanoseconds interval) noexcept;
void reset_timers_after_fork() noexcept;

/// Arms the calling thread as planned.
void arm_self(local::ThreadSlot& slot) noexcept;
void disarm(local::ThreadSlot& slot) noexcept;
/// Arms a thread that has not done so itself. Returns the timer, or a negated error number.
int arm_other(uint32_t tid) noexcept;
void delete_timer(int timer) noexcept;

bool is_from_timer(const siginfo_t& info) noexcept;
/// The CPU time that a signal stands for, which may be none. Nothing if no timer of ours sent it.
/// Call it once for each signal, in the handler.
std::optional<Nanoseconds> weight_of(const siginfo_t& info) noexcept;

}  // namespace sonde::engines::signal
