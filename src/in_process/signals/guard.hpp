#pragma once

#include <optional>

#include "in_process/signals/seccomp.hpp"

/// Steps aside before a system call of the host's that would make sampling harmful.
namespace sonde::in_process {

/// A seccomp filter that is about to be installed.
struct Confinement {
    CallSet forbidden;
    /// It is for all threads, and not only for the caller and those that it will start.
    bool is_for_all_threads = false;
    /// It lets the host add another filter.
    bool allows_more = false;
};

/// Nothing unless the call installs a filter, enters strict mode or takes the clock away.
std::optional<Confinement> confinement_by(long number, const Arguments& arguments) noexcept;
/// From now on no thread makes a call that it forbids. The timers stop unless they can do without.
void prepare_for(const Confinement& confinement) noexcept;

/// For the interposers of `syscall` and `prctl`, before they pass the call on. It does the above,
/// and also notices io_uring, waits with a mask of their own, and a host that takes the timers'
/// signal.
void before_system_call(long number, const Arguments& arguments) noexcept;

}  // namespace sonde::in_process
