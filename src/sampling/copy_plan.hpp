#pragma once

#include <algorithm>
#include <utility>

#include "sampling/stack_walker.hpp"

namespace sonde::sampling {

/// Learns from one thread's walks how much of its stack to copy, since copying takes most of the
/// time for which the thread is stopped.
class CopyPlan {
public:
    /// The bytes to copy. Nothing if the thread must stay stopped for the walk, since a copy may
    /// not be enough.
    std::optional<size_t> size_from(Address stack_pointer) const {
        if (live_walks_ > 0) return std::nullopt;
        bool is_on_known_stack = top_ > stack_pointer && top_ - stack_pointer <= reach_;
        return is_on_known_stack ? top_ - stack_pointer + kMargin : reach_;
    }

    /// Several libraries may be loaded in turn at one address, and the scanned one may be back by
    /// the time a copied stack is revalidated. Only walks of a stopped thread detect that, so the
    /// walks after a load are live.
    void note_load(Nanoseconds time) {
        constexpr int kLiveAfterLoad = 32;
        if (time > std::exchange(last_load_, time))
            live_walks_ = std::max(live_walks_, kLiveAfterLoad);
    }

    void learn(const StackWalker& walker, Address stack_pointer) {
        constexpr int kLiveAfterCrossing = 1000;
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

    /// The highest stack address that the last complete walk read.
    Address top_ = 0;
    size_t reach_ = 2 * kLeastReach;
    int live_walks_ = 0;
    Nanoseconds last_load_ = 0;
};

}  // namespace sonde::sampling
