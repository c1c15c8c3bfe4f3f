#pragma once

#include "base/units.hpp"

namespace sonde::engines::signal {

/// Detects the use of io_uring, whose waits would be interrupted by a timer expiry in the kernel.
/// liburing makes its system calls without libc, so no interposer sees them. Rings are mostly set
/// up early, so the polling interval grows.
class IoUringWatch {
public:
    /// Polls if a poll is due, and restricts the timers to user time if io_uring is found. Returns
    /// the time of the next poll.
    Nanoseconds poll();

private:
    Nanoseconds pause_ = kMillisecond;
    Nanoseconds next_ = 0;
};

}  // namespace sonde::engines::signal
