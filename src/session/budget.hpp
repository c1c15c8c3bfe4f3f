#pragma once

#include <string>

#include "base/units.hpp"

namespace sonde::session {

/// Keeps a profiler's own CPU time within a share of the machine, by dividing its rate.
///
/// Unused time is saved up, since writing a period's profile comes in one lump. An overdraft must
/// be paid back before the rate rises again, so the share holds on average.
class Budget {
public:
    static constexpr double kUsualPercent = 1;

    /// A `percent` of 0 is no limit. `period` is the time between lumps, or 0. `used` is the
    /// profiler's CPU time so far, here and below.
    Budget(double percent, Nanoseconds period, Nanoseconds now, Nanoseconds used);

    /// Returns whether the divisor has changed. `rate` is the one in force; it stays at 1 Hz or
    /// more.
    bool update(Nanoseconds now, Nanoseconds used, double rate);
    /// A power of two.
    uint32_t divisor() const { return divisor_; }
    /// For a profile that was taken while the divisor was above 1.
    std::string warning() const;

private:
    double percent_;
    /// CPU time for each unit of time.
    double share_;
    double most_credit_;
    double credit_;
    Nanoseconds checked_at_;
    Nanoseconds used_;
    uint32_t divisor_ = 1;
};

}  // namespace sonde::session
