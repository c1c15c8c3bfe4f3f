#pragma once

#include "base/error.hpp"
#include "in_process/signals/seccomp.hpp"

/// What the threads of libsonde and of libsonde-push need in order to keep out of the host's way,
/// on Linux.
namespace sonde::in_process {

/// Probes which system calls of Sonde's own threads, and which of `more`, the present seccomp
/// filters forbid. False if there is no filter, or if probing is forbidden too.
bool learn_inherited_filter(std::span<const Trial> more = {}) noexcept;
/// Returns one of those calls that is forbidden, and so could kill a thread that was started now.
std::optional<long> forbidden_thread_call(std::span<const Trial> more = {}) noexcept;

/// Gives the calling thread, and those that it starts, an empty table of descriptors, so that none
/// of their writes can reach a file of the host's. False if the system forbids that.
bool take_own_descriptors();
/// The same, for a thread that has a copy of the host's table.
void drop_copied_descriptors();

}  // namespace sonde::in_process
