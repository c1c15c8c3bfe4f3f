#pragma once

#include "base/error.hpp"

/// Keeps the library within the host's seccomp filters. Other systems have none.
namespace sonde::agent::sandbox {

#if defined(__linux__)

/// Finds out what the filters that are in force forbid. Each start calls it first.
/// `sees_new_filters` promises that the calls which install more are interposed.
void learn(bool sees_new_filters) noexcept;
/// Fails if threads that were started now could be killed for doing the library's work.
Result<> admit_own_threads();
/// For each such thread, which the filters that the host installs later do not reach.
void enter_own_thread() noexcept;

#else

inline void learn(bool /*sees_new_filters*/) noexcept {}
inline Result<> admit_own_threads() { return {}; }
inline void enter_own_thread() noexcept {}

#endif

}  // namespace sonde::agent::sandbox
