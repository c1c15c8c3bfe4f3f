#pragma once

#include "in_process/signals/cpu.hpp"

/// A timer that falls due in the kernel sends its signal when the system call is over, so the call
/// does not notice. These deal with the exceptions.
namespace sonde::in_process {

/// io_uring sends the signal early, and then ends its wait for it.
bool is_io_uring_wait(const FinishedCall& call) noexcept;

/// If one of the host's signals has ended a wait, the kernel delivers ours first, and lets our
/// handler's flags and mask decide what the call returns. This gives that decision back to the
/// host's signal. It also resumes a wait that only ours has ended.
void restore_outcome(ucontext_t& context, const std::optional<FinishedCall>& call) noexcept;

/// Before a wait with a mask of its own. Afterwards the registers lack part of what is needed to
/// make it again.
void note_wait(long number, long first_argument, const void* mask) noexcept;
void note_wait(long number, const Arguments& arguments) noexcept;
/// Whether the thread has our signal blocked, except for the length of the wait that it is leaving.
bool was_let_in_by_wait(const ucontext_t& context) noexcept;

/// Whether a signal that is long overdue was held up by this call's own work, and not by a mask.
bool has_used_the_time(const FinishedCall& call) noexcept;

}  // namespace sonde::in_process
