#pragma once

#include <vector>

#include "tracking/waits/wait_cause.hpp"

namespace sonde::tracking {

/// A part of a wait, and the thread that was waited for; 0 if that is not known.
struct Blame {
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    uint32_t culprit = 0;
    /// Where the culprit was found by looking at a lock: the time for which it is known to have
    /// held that. Only its samples from then can stand for the part. Otherwise both are 0.
    Nanoseconds held_from = 0;
    Nanoseconds held_until = 0;
    /// As in WaitCause.
    bool is_contended = true;

    bool rests_on_one_look() const { return held_until != 0 && held_from == held_until; }
};

/// Who has kept one wait going, from repeated looks at the owner of its lock.
///
/// Each look stands for the time around it, as a sample does. A lock can change hands many times
/// between two looks, so each is a part of its own until one owner has been seen many times in a
/// row.
class OwnerTrail {
public:
    OwnerTrail() = default;
    /// For a wait that began at `start`.
    explicit OwnerTrail(Nanoseconds start) : start_(start), blamed_until_(start) {}

    /// The first call for a wait says what it is.
    void look(const WaitCause& cause, Nanoseconds time);
    const WaitCause& cause() const { return cause_; }
    Nanoseconds start() const { return start_; }
    bool has_seen_owner() const { return has_seen_owner_; }

    /// The parts up to `time` that were not taken before; none until an owner has been seen.
    std::vector<Blame> take_known(Nanoseconds time);
    /// All that is left of a wait that has ended at `time`. Nothing if no thread can have ended it.
    std::vector<Blame> take_rest(Nanoseconds time);

private:
    void end_part(Nanoseconds time);
    std::vector<Blame> take(Nanoseconds time);

    Nanoseconds start_ = 0;
    Nanoseconds blamed_until_ = 0;
    /// The looks between which the owner of the present part has stayed the same.
    Nanoseconds first_look_ = 0;
    Nanoseconds last_look_ = 0;
    /// How many looks in a row have found what the one before had found.
    uint32_t repeats_ = 0;
    bool has_seen_owner_ = false;
    WaitCause cause_;
    std::vector<Blame> ended_;
};

}  // namespace sonde::tracking
