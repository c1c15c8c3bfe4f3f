#pragma once

#include "base/error.hpp"

/// Keeps the library within the host's seccomp filters and limits. Other systems have none.
namespace sonde::lib::sandbox {

#if defined(__linux__)

/// Finds out what the filters that are in force forbid. Each start calls it first.
void learn() noexcept;
/// Fails if the library would take a large part of the address space that the host may still use.
Result<> check_address_space();
/// Fails if threads that were started now could be killed for doing the library's work.
Result<> admit_own_threads();
/// For each such thread, which the filters that the host installs later do not reach.
void enter_own_thread() noexcept;

#else

inline void learn() noexcept {}
inline Result<> check_address_space() { return {}; }
inline Result<> admit_own_threads() { return {}; }
inline void enter_own_thread() noexcept {}

#endif

}  // namespace sonde::lib::sandbox
