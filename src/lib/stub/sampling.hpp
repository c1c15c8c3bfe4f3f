#pragma once

#include "lib/stub/libc.hpp"

/// Samples of CPU time.
namespace sonde::stub {

/// Arms the calling thread, and those that will register. False if the process cannot be sampled.
bool start_sampling() noexcept;
/// Whether new threads should register.
bool is_sampling() noexcept;
/// The program's own sonde_pause and sonde_resume. False if the recording does not follow them.
bool set_paused(bool is_paused) noexcept;
/// Reports the calling thread's CPU time whose samples found no buffer space. Call it before the
/// thread ends.
void report_missed_time() noexcept;
void reset_sampling_after_fork() noexcept;

}  // namespace sonde::stub
