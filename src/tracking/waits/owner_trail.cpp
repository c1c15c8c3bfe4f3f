#include "tracking/waits/owner_trail.hpp"

#include <algorithm>
#include <utility>

namespace sonde::tracking {

bool may_await_thread(journal::WaitKind kind) {
    using enum journal::WaitKind;
    return kind == kLock || kind == kJoin || kind == kPipe || kind == kNetwork || kind == kPoll ||
           kind == kInput;
}

void OwnerTrail::look(const WaitCause& cause, Nanoseconds time) {
    if (last_look_ != 0 && cause.owner != cause_.owner) {
        Nanoseconds change = std::max((last_look_ + time) / 2, blamed_until_);
        if (cause_.owner != 0) earlier_.push_back({blamed_until_, change, cause_.owner});
        if (sightings_ != 0) blamed_until_ = change;
    }
    if (last_look_ == 0) cause_ = cause;
    cause_.owner = cause.owner;
    last_look_ = time;
    sightings_ += cause.owner != 0 ? 1 : 0;
}

std::vector<Blame> OwnerTrail::take_known(Nanoseconds time) {
    if (cause_.owner != 0 && time > blamed_until_)
        earlier_.push_back({std::exchange(blamed_until_, time), time, cause_.owner});
    return std::exchange(earlier_, {});
}

std::vector<Blame> OwnerTrail::take_rest(Nanoseconds time) {
    // The start of a wait, and for some engines its end, is known only roughly.
    constexpr Nanoseconds kSlack = 2 * kMillisecond;
    Nanoseconds length = time - start_;
    Nanoseconds slack = std::min(kSlack, length / 2);
    if (length + slack >= cause_.timeout || time + slack >= cause_.deadline) {
        blamed_until_ = time;
        return earlier_ = {};
    }
    // Once its owner has let go of a lock, the thread only waits for a CPU.
    if (sightings_ != 0 || !may_await_thread(cause_.kind)) return take_known(time);
    return {{std::exchange(blamed_until_, time), time}};
}

}  // namespace sonde::tracking
