#pragma once

#include <optional>

#include "in_process/signals/seccomp.hpp"

/// Stops or restricts sampling before a system call of the host's that would make sampling harmful.
namespace sonde::in_process {

/// A seccomp filter that is about to be installed.
struct Confinement {
    CallSet forbidden;
    /// The filter applies to all threads, and not only to the caller and the threads that it will
    /// start.
    bool is_for_all_threads = false;
    /// The filter lets the host add another filter.
    bool allows_more = false;
};

/// Empty unless the call installs a filter, enters strict mode or disables the time stamp counter.
std::optional<Confinement> confinement_by(long number, const Arguments& arguments) noexcept;
/// From now on, Sonde makes no call that the filter forbids. The timers stop if they need such a
/// call.
void prepare_for(const Confinement& confinement) noexcept;

/// For the interposers of `syscall` and `prctl`, before they forward the call. Handles seccomp
/// filters as above, and also detects io_uring, waits with their own signal mask, and a host that
/// installs a handler for the timers' signal.
void before_system_call(long number, const Arguments& arguments) noexcept;

}  // namespace sonde::in_process
