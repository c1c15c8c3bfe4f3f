#pragma once

#include <functional>

#include "base/error.hpp"
#include "in_process/state/process.hpp"

/// The library's threads, and how they keep out of the host's way.
namespace sonde::lib {

using in_process::Role;

/// Starts the one thread of a role, with every signal blocked. `body` must not throw.
Result<> start_own_thread(Role role, void (*body)(void*), void* argument);
/// Returns once a thread that was started is known as ours, and cannot be taken for the host's.
void await_own_thread(Role role) noexcept;
/// Joins the thread, and returns once the kernel too has removed it, so that the process counts as
/// single-threaded again. Does nothing if there is none.
void join_own_thread(Role role) noexcept;
void forget_own_threads() noexcept;

/// Blocks a library thread until `is_due`, which it checks again after each `wake_own_threads`.
void rest_until(const std::function<bool()>& is_due);
void wake_own_threads() noexcept;

/// Has the library's threads give up the capabilities that no thread of the host has any more.
void follow_host_rights();
/// Drops, for the calling thread, the capabilities that `follow_host_rights` has found gone.
void give_up_rights() noexcept;

/// The CPU time of all the library's threads, past and present. Signal-safe.
Nanoseconds library_cpu_time() noexcept;

/// For the worker. It runs `body` with descriptors and a working folder of its own, which the
/// threads that it starts share. The host can then close any descriptor, and its children inherit
/// nothing of ours. Fails if the system cannot provide that.
Result<> run_isolated(const std::function<void()>& body);

/// Whether only the library's threads are left, after the main thread has called pthread_exit.
bool has_host_exited();
/// If the host's thread was killed, or left with a status, ends the process in the same way.
void end_as_host_did();

}  // namespace sonde::lib
