#pragma once

#include "journal/events.hpp"

namespace sonde::session {

/// Divides the CPU time that the targets of a recording have used among its periods.
class PeriodUsage {
public:
    /// Call it with each event of the present period.
    void count(const journal::Event& event);
    /// Ends the period, and returns its part of `total`, which counts from the recording's start.
    journal::UsageEvent take(journal::UsageEvent total);

private:
    /// The CPU time that the present period's events stand for.
    Nanoseconds counted_ = 0;
    /// What the earlier periods account for.
    journal::UsageEvent used_before_;
};

}  // namespace sonde::session
