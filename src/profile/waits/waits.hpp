#pragma once

#include "profile/profile.hpp"

/// Why threads waited, and for whom.
namespace sonde::profile {

/// Waits, and the rows of the metric `blocking`, have these labels.
constexpr std::string_view kWaitLabel = "wait";
/// Its value is "true" where the wait is one for work.
constexpr std::string_view kIdleLabel = "idle";
/// Only for `blocking`: the functions of the stack that waited, root first, between semicolons.
constexpr std::string_view kWaiterLabel = "waiter";
/// And the thread that waited, if only a few did.
constexpr std::string_view kWaitingThreadLabel = "waiting-thread";

/// The one frame of `blocking` whose culprit could not be seen.
constexpr std::string_view kUnknownCause = "[cause not known]";

/// Uses up `Samples::waits`: labels each wait, and adds the metric `blocking`. Frames must have
/// their names.
void explain_waits(Profile& profile);

/// Such a row is no sample, but charges other threads' waits to one. `blocking` may be kNone.
inline bool is_blocking_row(Index blocking, const Samples& samples, size_t row) {
    return blocking != kNone && samples.values[blocking][row] != 0;
}

/// The value of `key` in each of the profile's sets of labels; empty where it has none.
std::vector<std::string_view> label_values(const Profile& profile, std::string_view key);

}  // namespace sonde::profile
