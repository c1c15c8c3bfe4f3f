#pragma once

#include <csignal>

/// Sharing the process's signals and its threads' signal stacks with the host.
namespace sonde::engines::signal {

/// Installs the handler, and returns its signal. That is one that is ignored by default, so none
/// that comes late or outlives an exec can kill: SIGURG if the host does not use it, else SIGWINCH.
/// There it goes in front of any handler of the host's, and passes on what is not ours.
int install_handler() noexcept;
/// False once the host has put a handler of its own there.
bool has_handler(int signal) noexcept;
/// Puts back what was there.
void remove_handler(int signal) noexcept;
/// If `action` is ours, replaces it with what it stands in front of.
void hide_handler(int signal, struct sigaction& action) noexcept;

/// Lets the calling thread be sampled from this moment on and on any stack: it arms its own timer,
/// and gets a stack for signal handlers. False if there is no memory.
bool register_thread() noexcept;
/// For a new thread, whose creator may have blocked every signal for it.
void unblock_sampling() noexcept;

/// sigaltstack(2) as the host should see it. A registered thread keeps our stack where the host's
/// would be too small for our signal on top of its own, and that does not show.
int host_sigaltstack(const stack_t* wanted, stack_t* previous) noexcept;

}  // namespace sonde::engines::signal
