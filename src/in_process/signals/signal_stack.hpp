#pragma once

#include <csignal>

/// A stack for the calling thread's signal handlers, so that a sample needs no space on the host's.
namespace sonde::in_process {

/// Makes sure that the thread has a large enough one. `stack` keeps ours between threads, and is
/// mapped here if it is empty. False if there is no memory.
bool install_signal_stack(stack_t& stack) noexcept;
/// From now on `install_signal_stack` does nothing, so handlers run on the stacks that threads
/// have.
void forgo_signal_stacks() noexcept;
void remove_signal_stack() noexcept;
/// Whether ours stands in for the host's.
bool hides_signal_stack() noexcept;

/// sigaltstack(2) as the host should see it, errno included. A registered thread keeps our stack
/// where the host's would be too small for our signal on top of its own, and that does not show.
int host_sigaltstack(const stack_t* wanted, stack_t* previous) noexcept;

}  // namespace sonde::in_process
