#pragma once

#include <csignal>

/// A stack for the calling thread's signal handlers, so that a sample needs no room on the host's.
namespace sonde::in_process {

/// Makes sure that the thread has a roomy one. `stack` keeps ours between threads, and is mapped
/// here if it is null. False if there is no memory.
bool install_signal_stack(void*& stack) noexcept;
void remove_signal_stack() noexcept;

/// For a thread that installs a handler with SA_ONSTACK and has no alternate stack. That handler
/// would have had the thread's own stack, so ours becomes as large. Only the first thread gets
/// that.
void enlarge_signal_stack() noexcept;
/// Undoes it for good, before the host locks all memory.
void keep_signal_stack_small() noexcept;

/// sigaltstack(2) as the host should see it, errno included. A registered thread keeps our stack
/// where the host's would be too small for our signal on top of its own, and that does not show.
int host_sigaltstack(const stack_t* wanted, stack_t* previous) noexcept;

}  // namespace sonde::in_process
