#pragma once

#include <ucontext.h>

#include "in_process/signals/cpu_timer.hpp"

/// Sampling the threads of this process, each by a timer on its CPU clock.
namespace sonde::in_process {

/// Runs in the signal handler, with all signals blocked. `weight` is the CPU time that the sample
/// stands for. If `was_blocked`, that time accumulated while the signal was blocked, and is
/// unrelated to `context`. The function may change errno.
using OnSample = void (*)(const ucontext_t& context, Nanoseconds weight, bool was_blocked) noexcept;

/// Arms every thread that has registered or been adopted, and those that will be. Calling it again
/// changes the interval. False if the process cannot be sampled without harm.
bool start_timers(Nanoseconds interval, OnSample on_sample) noexcept;
void stop_timers() noexcept;
/// Stops the timers, and makes `start_timers` fail from now on.
void retire_timers() noexcept;
bool are_timers_retired() noexcept;

/// Permanently moves all timers to clocks that count only user time. That is needed where a timer
/// expiry in the kernel could interrupt a wait: with io_uring, and on old kernels.
void avoid_kernel_time() noexcept;
bool samples_kernel_time() noexcept;

/// Gives the calling thread a timer and a stack for signal handlers, until it exits. False if there
/// is no memory. It is not signal-safe.
bool register_thread() noexcept;
/// Fills `buffer` with the ids of as many registered threads as fit, and returns how many it wrote.
size_t list_registered(std::span<uint32_t> buffer) noexcept;

/// Whether any registered thread is in the middle of a sample.
bool is_any_thread_sampling() noexcept;

/// The entry of a thread in the table of timers.
struct Thread;
/// Gives a timer to a thread that has not registered. Null if there is no memory.
Thread* adopt_thread(uint32_t tid) noexcept;
void release_thread(Thread& thread) noexcept;
/// Returns and clears the error number of the last failure to create a timer; 0 if there was none.
int take_timer_error() noexcept;

/// For a forked child, which inherits no timers. The calling thread stays registered.
void reset_after_fork() noexcept;

/// The handler's work for a signal of one of these timers.
void on_expiry(const siginfo_t& info, ucontext_t& context) noexcept;

}  // namespace sonde::in_process
