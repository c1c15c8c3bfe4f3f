#pragma once

#include "base/units.hpp"

namespace sonde::engines::signal {

/// Looks for signs of io_uring, whose waits a sample in the kernel would end. liburing makes its
/// calls without libc, so no interposer sees them. Rings are mostly set up early, so it polls ever
/// less often.
class IoUringWatch {
public:
    /// Polls if that is due, and has the timers avoid kernel time if need be. Returns the next
    /// time.
    Nanoseconds poll();

private:
    Nanoseconds pause_ = kMillisecond;
    Nanoseconds next_ = 0;
};

}  // namespace sonde::engines::signal
