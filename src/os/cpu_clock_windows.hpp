#pragma once

#include "os/windows.hpp"

namespace sonde::windows {

/// How far CPU times can lag where Windows counts only its ticks, not cycles; else 0.
Nanoseconds cpu_clock_step() noexcept;
/// The handle needs THREAD_QUERY_LIMITED_INFORMATION. It takes no lock and allocates nothing.
Nanoseconds cpu_time_of_thread(HANDLE thread) noexcept;
Nanoseconds cpu_time_of_process(HANDLE process) noexcept;

}  // namespace sonde::windows
