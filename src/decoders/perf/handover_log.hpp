#pragma once

#include <algorithm>
#include <deque>

#include "tracking/waits/owner_trail.hpp"

namespace sonde::decoders {

/// When any recorded thread has lately begun or ended a wait.
///
/// A lock becomes contended only as a thread goes to sleep on it, or takes it after such a sleep.
/// So whoever is seen to own a contended lock has held it at least since the last of these times.
class HandoverLog {
public:
    void add(Nanoseconds time) {
        constexpr size_t kMostKept = 1 << 16;
        if (times_.size() == kMostKept) times_.pop_front();
        times_.push_back(time);
    }

    /// Makes the time for which each culprit is known to have held its lock reach back as far as is
    /// sure, and no further. A long time rests on many looks, and stays.
    void bound(std::vector<tracking::Blame>& parts, Nanoseconds interval) const {
        for (tracking::Blame& part : parts) {
            if (part.held_until == 0 || part.held_until - part.held_from > 2 * interval) continue;
            // Reaching further from one look would favour the code that runs early in a turn.
            if (part.rests_on_one_look()) part.held_from -= part.is_contended ? interval / 8 : 1;
            auto next = std::ranges::lower_bound(times_, part.held_until);
            part.held_from = next == times_.begin() ? part.held_until
                                                    : std::max(*std::prev(next), part.held_from);
        }
    }

private:
    std::deque<Nanoseconds> times_;
};

}  // namespace sonde::decoders
