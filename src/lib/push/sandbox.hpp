#pragma once

#include "base/error.hpp"

/// Keeps the pusher's threads within the host's seccomp filters, and away from its descriptors.
/// Only Linux has either of those for a single thread.
namespace sonde::push_library::sandbox {

#if defined(__linux__)

/// Finds out what the filters that are in force forbid.
void learn() noexcept;
/// Takes note of a filter that the host is about to install, as the words of an
/// in_process::CallSet.
void learn(const uint64_t* forbidden) noexcept;
/// Fails if threads that were started now could be killed for pushing.
Result<> admit_threads();
/// For the first such thread, which starts the other.
void leave_hosts_descriptors();

#else

inline void learn() noexcept {}
inline void learn(const uint64_t* /*forbidden*/) noexcept {}
inline Result<> admit_threads() { return {}; }
inline void leave_hosts_descriptors() {}

#endif

}  // namespace sonde::push_library::sandbox
