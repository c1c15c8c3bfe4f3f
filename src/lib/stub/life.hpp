#pragma once

#include "lib/stub/libc.hpp"

/// The start, the forks and the end of a program.
namespace sonde::stub {

/// Signal-safe.
void report_leaving(LeaveRecord::Way way) noexcept;
/// Whether a debugger or the like traces the calling thread. Signal-safe.
bool is_traced() noexcept;

}  // namespace sonde::stub
