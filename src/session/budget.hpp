#pragma once

#include <string>

#include "os/policy_clock.hpp"

namespace sonde::session {

/// Keeps a profiler's own CPU time within a share of the machine, by dividing its rate.
///
/// Unused time is saved up, since writing a period's profile is a burst of work. An overdraft must
/// be paid back before the rate rises again, so the share holds on average.
class Budget {
public:
    static constexpr double kUsualPercent = 1;

    /// A `percent` of 0 is no limit. `period` is the time between such bursts, or 0. `used` is the
    /// profiler's CPU time so far, here and below.
    Budget(const Clock& clock, double percent, Nanoseconds period, Nanoseconds used);

    /// Returns whether the divisor has changed. `rate` is the current sampling rate, which is kept
    /// at 1 Hz or more.
    bool update(Nanoseconds used, double rate);
    /// What to divide the sampling rate by: a power of two.
    uint32_t divisor() const { return divisor_; }
    /// For a profile that was taken while the divisor was above 1.
    std::string warning() const;

private:
    const Clock& clock_;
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
