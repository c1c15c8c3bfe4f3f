#pragma once

#include "in_process/signals/cpu.hpp"

/// A timer that expires in the kernel sends its signal when the system call returns, so the call is
/// not interrupted. These functions handle the exceptions.
namespace sonde::in_process {

/// Inside io_uring_enter, the kernel sends the timer's signal early, which interrupts the wait.
bool is_io_uring_wait(const FinishedCall& call) noexcept;

/// If a signal of the host's has interrupted a wait, the kernel delivers our signal first, and our
/// handler's flags and mask decide what the call returns. This restores the result that the host's
/// signal alone would have caused. It also restarts a wait that only our signal interrupted.
void restore_outcome(ucontext_t& context, const std::optional<FinishedCall>& call) noexcept;

/// Call it before a wait that has its own signal mask. It saves the values that are needed to
/// repeat the wait, and that the registers will no longer hold.
void note_wait(long number, long first_argument, const void* mask) noexcept;
void note_wait(long number, const Arguments& arguments) noexcept;
/// Whether the thread has our signal blocked, so that only the temporary mask of a wait let it
/// through.
bool was_let_in_by_wait(const ucontext_t& context) noexcept;

/// Whether an overdue signal was delayed by this call's own CPU time, and not by a mask that the
/// call has just lifted.
bool is_delay_from_call(const FinishedCall& call) noexcept;

}  // namespace sonde::in_process
