#pragma once

#include "base/hash_map.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::engines {

/// Keeps a thread that starts others from losing its samples to them.
///
/// When the kernel switches between two threads whose events are copies of each other, it swaps the
/// events instead of stopping and starting them. A parent's progress towards its next sample then
/// passes to a child, and ends with it. One more event, which is not inherited, makes the parent's
/// set differ from every child's.
class ParentGuard {
public:
    explicit ParentGuard(perf::Kernel& kernel) : kernel_(kernel) {}

    void on_fork(uint32_t parent_tid) {
        // A single child can take only one interval, which is not worth a descriptor.
        auto [entry, is_first] = parents_.try_emplace(parent_tid);
        if (is_first || std::exchange(entry->second.was_tried, true) || count_ == kMostEvents)
            return;
        perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
        attributes.exclude_kernel = attributes.exclude_hv = true;
        auto event = perf::Event::open(attributes, {static_cast<int>(parent_tid), -1}, kernel_);
        if (!event) return;
        entry->second.event = *std::move(event);
        count_++;
    }

    void on_exit(uint32_t tid) {
        auto found = parents_.find(tid);
        if (found == parents_.end()) return;
        if (found->second.event) count_--;
        parents_.erase(found);
    }

private:
    struct Parent {
        bool was_tried = false;
        std::optional<perf::Event> event;
    };
    static constexpr size_t kMostEvents = 256;

    perf::Kernel& kernel_;
    HashMap<uint32_t, Parent> parents_;
    size_t count_ = 0;
};

}  // namespace sonde::engines
