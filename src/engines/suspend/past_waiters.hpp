#pragma once

#include "debugger/debugger.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines::suspend {

/// The waits that one thread was lately glimpsed to cause.
///
/// No thread is sampled at the very moment of a glimpse, and it may hold its lock for far less than
/// an interval. So its next samples are checked for that lock, and one that is taken with the lock
/// held stands for the glimpses before it.
class PastWaiters {
public:
    struct Wait {
        tracking::Moment moment;
        tracking::KeptStack stack;
        journal::WaitKind kind;
        /// It tells where the lock is.
        debugger::Position position;
    };

    void add(Wait wait);
    /// Call it while `holder` is stopped, or waits.
    std::vector<Wait> take_those_for_held_locks(debugger::Debugger& debugger,
                                                debugger::ThreadId holder, Nanoseconds now);

private:
    std::vector<Wait> waits_;
};

}  // namespace sonde::engines::suspend
