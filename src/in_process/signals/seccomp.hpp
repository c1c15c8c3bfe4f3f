#pragma once

#include <linux/filter.h>

#include <span>

#include "in_process/signals/system_call.hpp"

/// Finding out which system calls a seccomp filter forbids, without being killed for making one.
namespace sonde::in_process {

/// What a filter may do with a call, from the mildest on.
enum class Verdict : uint8_t {
    kAllows,
    /// The call returns an error.
    kRefuses,
    /// The filter kills, raises SIGSYS, or hands the call to a supervisor.
    kForbids,
};

/// The worst that `filter` can do with a call whose first arguments are `known`.
Verdict judge(std::span<const sock_filter> filter, long number,
              std::span<const long> known = {}) noexcept;

/// The calls that `filter` forbids, when they are made as Sonde makes them.
CallSet forbidden_by(std::span<const sock_filter> filter) noexcept;

/// Whether the calling thread has a filter. Prefers system calls that the dynamic loader needs too.
bool has_filter() noexcept;

/// Whether the known filters allow the system calls that `probe_inherited_filter` itself needs.
bool may_probe() noexcept;

/// A call with arguments that make it do nothing.
struct Trial {
    long number;
    Arguments arguments{-1, -1, -1, -1, -1, -1};
};

/// Returns which of Sonde's less common calls, and of those in `more`, the calling thread's filter
/// forbids. The kernel does not reveal a filter, so the calls are tried in a child process that the
/// host cannot see. Empty without a filter.
CallSet probe_inherited_filter(std::span<const Trial> more = {}) noexcept;

}  // namespace sonde::in_process
