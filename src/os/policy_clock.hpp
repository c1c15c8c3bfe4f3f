#pragma once

#include "base/units.hpp"

namespace sonde {

/// The time as a policy sees it: rotation, the budget, back-off and other schedules. A policy is
/// given its Clock, so that a test can run hours of it at once.
///
/// Signal handlers, allocation functions and the timestamps of events use `monotonic_now` from
/// clock.hpp instead, which needs no object and no indirect call.
class Clock {
public:
    /// Monotonic time.
    virtual Nanoseconds now() const = 0;
    /// Time since 1970.
    virtual Nanoseconds wall_time() const = 0;
    /// May return early.
    virtual void sleep(Nanoseconds duration) = 0;

protected:
    /// Trivial, so that the real clock still serves threads that run while the process exits.
    ~Clock() = default;
};

/// `monotonic_now` and `wall_now`. Any thread may use it, before `main` and after a fork too.
Clock& real_clock();

}  // namespace sonde
