#pragma once

#include <set>

#include "tracking/tracker.hpp"

namespace sonde::engines {

/// Compares the samples of an in-process engine with its threads' CPU clocks.
class ThreadBalances {
public:
    /// Pairs of a tid and a reading of its CPU clock.
    using Clocks = std::vector<std::pair<uint32_t, Nanoseconds>>;

    /// Leaves out all time up to these readings.
    void begin(const Clocks& clocks) { accounted_ = {clocks.begin(), clocks.end()}; }
    void count(uint32_t tid, Nanoseconds cpu) {
        accounted_[tid] += cpu;
        sampled_.insert(tid);
    }
    /// The threads that have had a sample since the last `settle`.
    std::vector<uint32_t> sampled() const { return {sampled_.begin(), sampled_.end()}; }

    /// Reports the balances of these threads. Their samples up to the readings must have been
    /// counted.
    void settle(tracking::Tracker& tracker, tracking::Moment process, const Clocks& clocks,
                journal::WalkEnd cause) {
        for (auto [tid, clock] : clocks) {
            // The clock of a thread that has exited reads 0.
            if (clock == 0) {
                accounted_.erase(tid);
                continue;
            }
            tracker.add_balance({process.pid, tid, process.time},
                                clock - std::exchange(accounted_[tid], clock), cause);
        }
        sampled_.clear();
    }
    /// Forgets the threads that are not in `alive`, which is sorted.
    void keep(std::span<const uint32_t> alive) {
        erase_if(accounted_,
                 [&](auto entry) { return !std::ranges::binary_search(alive, entry.first); });
    }

private:
    /// For each thread, the reading of its clock up to which its time is in the profile.
    HashMap<uint32_t, Nanoseconds> accounted_;
    std::set<uint32_t> sampled_;
};

}  // namespace sonde::engines
