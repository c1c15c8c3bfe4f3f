#pragma once

#include <algorithm>
#include <utility>

#include "sampling/stack_walker.hpp"

namespace sonde::sampling {

/// Learns from one thread's walks how much of its stack to copy, since that is most of its pause.
class CopyPlan {
public:
    /// Nothing if the thread must stand still for the walk, since a copy may not be enough.
    std::optional<size_t> size_from(Address stack_pointer) const {
        if (live_walks_ > 0) return std::nullopt;
        bool is_on_known_stack = top_ > stack_pointer && top_ - stack_pointer <= reach_;
        return is_on_known_stack ? top_ - stack_pointer + kMargin : reach_;
    }

    /// A new library may be one of several that take turns at its address, and be back in place by
    /// the time a copy is revalidated. Walks of the standing thread find that out.
    void note_load(Nanoseconds time) {
        constexpr int kLiveAfterLoad = 32;
        if (time > std::exchange(last_load_, time))
            live_walks_ = std::max(live_walks_, kLiveAfterLoad);
    }

    void learn(const StackWalker& walker, Address stack_pointer) {
        constexpr int kLiveAfterCrossing = 100;
        live_walks_ = std::max({live_walks_ - 1, walker.fell_short() ? 1 : 0,
                                walker.changed_stacks() ? kLiveAfterCrossing : 0});
        if (walker.fell_short() || walker.changed_stacks()) return;
        top_ = walker.top();
        reach_ =
            std::max<size_t>({kLeastReach, reach_ - reach_ / 1024, 2 * (top_ - stack_pointer)});
    }

private:
    static constexpr size_t kLeastReach = 16 * kKiB;
    static constexpr size_t kMargin = 256;

    /// Where the last stack began.
    Address top_ = 0;
    size_t reach_ = 2 * kLeastReach;
    int live_walks_ = 0;
    Nanoseconds last_load_ = 0;
};

}  // namespace sonde::sampling
