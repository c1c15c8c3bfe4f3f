#pragma once

#include <vector>

#include "tracking/waits/wait_cause.hpp"

namespace sonde::tracking {

/// A part of a wait, and the thread that was waited for; 0 if that is not known.
struct Blame {
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    uint32_t culprit = 0;
};

/// Who has kept one wait going, from repeated looks at the owner of its lock.
class OwnerTrail {
public:
    OwnerTrail() = default;
    /// For a wait that began at `start`.
    explicit OwnerTrail(Nanoseconds start) : start_(start), blamed_until_(start) {}

    /// The first call for a wait says what it is.
    void look(const WaitCause& cause, Nanoseconds time);
    const WaitCause& cause() const { return cause_; }
    Nanoseconds start() const { return start_; }
    /// How many looks have found an owner.
    uint32_t sightings() const { return sightings_; }

    /// The parts up to `time` that have an owner, and were not taken before.
    std::vector<Blame> take_known(Nanoseconds time);
    /// All that is left of a wait that has ended at `time`. Nothing if no thread can have ended it.
    std::vector<Blame> take_rest(Nanoseconds time);
    /// The start of what has not been taken.
    Nanoseconds blamed_until() const { return blamed_until_; }

private:
    Nanoseconds start_ = 0;
    Nanoseconds blamed_until_ = 0;
    Nanoseconds last_look_ = 0;
    uint32_t sightings_ = 0;
    WaitCause cause_;
    /// Of the owners before `cause_.owner`.
    std::vector<Blame> earlier_;
};

/// Whether another thread can be what such a wait is for.
bool may_await_thread(journal::WaitKind kind);

}  // namespace sonde::tracking
