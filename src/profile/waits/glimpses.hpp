#pragma once

#include <map>

#include "profile/waits/timeline.hpp"

namespace sonde::profile {

/// Charges the waits whose culprits are known to have held their lock only for a moment.
///
/// Most such moments have no sample, and the samples next to them may be of code that runs without
/// the lock. So the moments that have a sample stand for those before them that have none.
class Glimpses {
public:
    /// `activities` has each thread's rows, by tid.
    Glimpses(const Profile& profile, const Timelines& activities,
             const std::function<void(const Charge&)>& add)
        : profile_(profile), activities_(activities), add_(add) {}

    void charge(RowId waiter, Index group);
    /// Call it after the last `charge`.
    void finish() const;

private:
    /// Time that no row has been charged yet.
    struct Debt {
        /// It names the last row that was charged, or else the waiter.
        Charge charge;
        /// A thread that waits has a row for each moment. So where a moment has none, the thread
        /// was running, and only a sample on the CPU can stand for it.
        double while_running = 0;
    };

    const Stretch* find_row(const WaitDetail& glimpse) const;
    bool shows_its_moment(RowId id) const;

    const Profile& profile_;
    const Timelines& activities_;
    const std::function<void(const Charge&)>& add_;
    /// By culprit and group.
    std::map<std::pair<uint32_t, Index>, Debt> debts_;
};

}  // namespace sonde::profile
