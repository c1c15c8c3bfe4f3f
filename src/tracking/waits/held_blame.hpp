#pragma once

#include <deque>

#include "tracking/tracker.hpp"

namespace sonde::tracking {

/// The end of a process wakes all of its threads, and no thread is to blame for those waits. Where
/// an engine cannot tell that from any other wake-up, this holds the blame back until the woken
/// thread has lived on for a moment.
class HeldBlame {
public:
    explicit HeldBlame(Tracker& tracker) : tracker_(tracker) {}

    /// As `Tracker::blame`. Only a long wait is held back.
    void add(Moment moment, const RawStack& stack, journal::WaitKind kind, std::vector<Blame> parts,
             double scale = 1);
    /// Call it while the tracker still has the thread.
    void on_exit(Moment moment);
    /// All exits up to `time` have been reported.
    void advance(Nanoseconds time);

private:
    struct Wait {
        Moment moment;
        KeptStack stack;
        journal::WaitKind kind;
        std::vector<Blame> parts;
    };

    Tracker& tracker_;
    std::deque<Wait> waits_;
};

}  // namespace sonde::tracking
