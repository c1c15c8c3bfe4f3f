#include "engines/signal/io_uring_watch.hpp"

#include <algorithm>

#include "in_process/signals/timers.hpp"
#include "in_process/state/process.hpp"
#include "os/clock.hpp"
#include "os/files/file.hpp"

namespace sonde::engines::signal {

Nanoseconds IoUringWatch::poll() {
    constexpr Nanoseconds kLongestPause = 60 * kSecond;
    /// Polling takes at most 1/kShare of the time.
    constexpr int64_t kShare = 50;
    if (!in_process::samples_kernel_time()) return in_process::kForever;
    Nanoseconds now = monotonic_now();
    if (now < next_) return next_;
    auto mappings = read_system_file("/proc/thread-self/maps");
    for (std::string_view sign : {"anon_inode:[io_uring]", "/liburing"}) {
        if (mappings && mappings->find(sign) != std::string::npos) in_process::avoid_kernel_time();
    }
    pause_ = std::min(std::max(4 * pause_, kShare * (monotonic_now() - now)), kLongestPause);
    return next_ = now + pause_;
}

}  // namespace sonde::engines::signal
