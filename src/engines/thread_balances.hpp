#pragma once

#include "tracking/tracker.hpp"

namespace sonde::engines {

/// Compares the samples of an in-process engine with its threads' CPU clocks, while the engine is
/// known to miss some of their time.
class ThreadBalances {
public:
    /// Pairs of a tid and a reading of its CPU clock.
    using Clocks = std::vector<std::pair<uint32_t, Nanoseconds>>;

    /// Leaves out all time up to these readings.
    void begin(const Clocks& clocks) { accounted_ = {clocks.begin(), clocks.end()}; }
    void count(uint32_t tid, Nanoseconds cpu) { accounted_[tid] += cpu; }
    /// Reports each thread's balance. The samples up to the readings must have been counted.
    void settle(tracking::Tracker& tracker, tracking::Moment process, const Clocks& clocks,
                journal::WalkEnd cause) {
        for (auto [tid, clock] : clocks) {
            // The clock of a thread that has just exited reads 0.
            if (clock != 0)
                tracker.add_balance({process.pid, tid, process.time}, clock - accounted_[tid],
                                    cause);
        }
        begin(clocks);
    }
    /// Forgets the threads that are not in `alive`, which is sorted.
    void keep(std::span<const uint32_t> alive) {
        erase_if(accounted_,
                 [&](auto entry) { return !std::ranges::binary_search(alive, entry.first); });
    }

private:
    /// For each thread, the reading of its clock up to which its time is in the profile.
    HashMap<uint32_t, Nanoseconds> accounted_;
};

}  // namespace sonde::engines
