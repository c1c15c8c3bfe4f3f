#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <vector>

namespace sonde::in_process {

/// Leases numbered slots to signal handlers, and tells when all leases that were held at some
/// moment have ended. As after an RCU grace period, an object that was unpublished at that moment
/// may then be freed.
///
/// A slot's counter is incremented when it is taken and when it is returned, so odd means taken.
/// All accesses are sequentially consistent: either `mark` sees a lease, or its holder sees the new
/// pointer.
class LeasePool {
public:
    static constexpr size_t kMaxPlaces = 128;
    using Mark = std::vector<std::pair<size_t, uint64_t>>;

    /// Takes the lowest free slot below `places`, which keeps the memory in use small. Signal-safe.
    std::optional<size_t> take(size_t places) noexcept {
        for (size_t place = 0; place < places; place++) {
            std::atomic<uint64_t>& count = counts_[place].value;
            uint64_t seen = count.load();
            if (seen % 2 == 0 && count.compare_exchange_strong(seen, seen + 1)) return place;
        }
        return std::nullopt;
    }
    void give_back(size_t place) noexcept { counts_[place].value++; }

    Mark mark() const {
        Mark taken;
        for (size_t place = 0; place < kMaxPlaces; place++) {
            if (uint64_t count = counts_[place].value; count % 2 == 1)
                taken.emplace_back(place, count);
        }
        return taken;
    }
    bool has_passed(const Mark& mark) const noexcept {
        return std::ranges::none_of(
            mark, [&](auto taken) { return counts_[taken.first].value == taken.second; });
    }

    bool is_idle() const noexcept {
        return std::ranges::all_of(counts_,
                                   [](const Count& count) { return count.value % 2 == 0; });
    }

    /// Ends the leases of the threads that do not exist in a forked child, and calls `abandoned`
    /// with each slot.
    template <class Abandoned>
    void reset_after_fork(Abandoned abandoned) noexcept {
        for (size_t place = 0; place < kMaxPlaces; place++) {
            if (counts_[place].value % 2 == 0) continue;
            abandoned(place);
            give_back(place);
        }
    }

private:
    struct alignas(64) Count {
        std::atomic<uint64_t> value = 0;
    };
    std::array<Count, kMaxPlaces> counts_{};
};

}  // namespace sonde::in_process
