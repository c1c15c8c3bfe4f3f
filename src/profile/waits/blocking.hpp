#pragma once

#include <functional>

#include "profile/profile.hpp"

namespace sonde::profile {

/// A row of one of the profile's threads.
struct RowId {
    Index thread = 0;
    Index row = 0;

    auto operator<=>(const RowId&) const = default;
};

/// Time for which a group of waiters has waited.
struct Charge {
    /// What the culprit was doing or, if that is not known, the wait itself.
    RowId row;
    bool is_known = false;
    Index group = 0;
    double time = 0;
};

/// Works out from `Samples::waits` what each wait was for.
///
/// A wait is charged to what its culprit did while it lasted, and not to the stack that ended it.
/// That stack would be a bare `unlock`, whose caller may have left it by a tail call, or a thread's
/// exit. Each of the culprit's samples is charged its weight once for each thread that was waiting
/// for it at that instant, so even waits far shorter than the interval add up without bias.
///
/// The cost grows with the number of groups that `group_of` puts waits in, and not of waiters.
void find_charges(const Profile& profile, const std::function<Index(RowId wait)>& group_of,
                  const std::function<void(const Charge&)>& add);

}  // namespace sonde::profile
