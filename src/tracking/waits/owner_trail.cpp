#include "tracking/waits/owner_trail.hpp"

#include <algorithm>
#include <utility>

namespace sonde::tracking {

void OwnerTrail::look(const WaitCause& cause, Nanoseconds time) {
    constexpr uint32_t kMostGlimpses = 8;
    if (last_look_ == 0) {
        cause_ = cause;
        first_look_ = time;
    } else {
        bool is_same = cause.owner == cause_.owner && cause.is_contended == cause_.is_contended;
        repeats_ = is_same && (cause.is_contended || cause.owner == 0) ? repeats_ + 1 : 0;
        if (repeats_ == 0 || (cause.owner != 0 && repeats_ <= kMostGlimpses)) {
            end_part((last_look_ + time) / 2);
            first_look_ = repeats_ == 0 ? time : last_look_;
        }
    }
    cause_.owner = cause.owner;
    cause_.is_contended = cause.is_contended;
    last_look_ = time;
    has_seen_owner_ |= cause.owner != 0;
}

void OwnerTrail::end_part(Nanoseconds time) {
    if (time <= blamed_until_) return;
    Blame part{std::exchange(blamed_until_, time), time, cause_.owner};
    // While its lock is free, the thread only waits for a CPU.
    if (cause_.owner == 0 && !cause_.is_contended) return;
    if (cause_.owner != 0 && cause_.follows_owner) {
        part.held_from = std::exchange(first_look_, last_look_);
        part.held_until = last_look_;
        part.is_contended = cause_.is_contended;
    }
    ended_.push_back(part);
}

std::vector<Blame> OwnerTrail::take(Nanoseconds time) {
    end_part(time);
    return std::exchange(ended_, {});
}

std::vector<Blame> OwnerTrail::take_known(Nanoseconds time) {
    return has_seen_owner_ ? take(time) : std::vector<Blame>();
}

std::vector<Blame> OwnerTrail::take_rest(Nanoseconds time) {
    // The start of a wait, and for some engines its end, is known only roughly.
    constexpr Nanoseconds kSlack = 2 * kMillisecond;
    Nanoseconds length = time - start_;
    Nanoseconds slack = std::min(kSlack, length / 2);
    bool has_timed_out = length + slack >= cause_.timeout || time + slack >= cause_.deadline;
    bool may_await_thread = awaits_lock(cause_.kind) || awaits_data(cause_.kind) ||
                            cause_.kind == journal::WaitKind::kJoin;
    std::vector<Blame> parts = take(time);
    if (has_timed_out || !(has_seen_owner_ || may_await_thread)) return {};
    // The last looks may have come after the end.
    for (Blame& part : parts) part.end = std::min(part.end, time);
    std::erase_if(parts, [](const Blame& part) { return part.start >= part.end; });
    return parts;
}

}  // namespace sonde::tracking
