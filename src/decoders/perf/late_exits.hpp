#pragma once

#include <algorithm>
#include <deque>

#include "tracking/tracker.hpp"

namespace sonde::decoders {

/// Events that see a whole CPU go on sampling a thread briefly after the record of its exit. So
/// this class tells the tracker of each exit a second late.
class LateExits {
public:
    explicit LateExits(tracking::Tracker& tracker) : tracker_(tracker) {}

    void add(tracking::Moment moment) {
        exits_.push_back(moment);
        exiting_.insert(moment.tid);
    }
    bool contains(uint32_t tid) const { return exiting_.contains(tid); }

    /// A new thread or program is about to take `tid`, so its last owner must end now.
    void before_reuse(uint32_t tid) {
        if (contains(tid)) finish();
    }
    /// Ends the threads whose last moments are over by `now`.
    void advance(Nanoseconds now) {
        constexpr Nanoseconds kExitTakes = kSecond;
        for (; !exits_.empty() && exits_.front().time < now - kExitTakes; exits_.pop_front()) {
            exiting_.erase(exits_.front().tid);
            tracker_.exit(exits_.front());
        }
    }
    /// The threads that have not been ended yet.
    std::vector<uint32_t> threads() const { return {exiting_.begin(), exiting_.end()}; }
    /// Ends these threads now. `tids` is sorted.
    void end(std::span<const uint32_t> tids) {
        std::erase_if(exits_, [&](tracking::Moment exit) {
            if (!std::ranges::binary_search(tids, exit.tid)) return false;
            exiting_.erase(exit.tid);
            tracker_.exit(exit);
            return true;
        });
    }
    void finish() { advance(tracking::Tracker::kNever); }

private:
    tracking::Tracker& tracker_;
    std::deque<tracking::Moment> exits_;
    boost::unordered_flat_set<uint32_t> exiting_;
};

}  // namespace sonde::decoders
