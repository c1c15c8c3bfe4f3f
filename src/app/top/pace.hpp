#pragma once

#include <algorithm>

#include "base/units.hpp"

namespace sonde::top {

/// Decides how long periods are. Each costs a lookup of symbols and a new page, so where those are
/// dear, periods grow until they take only a tenth of a CPU.
class Pace {
public:
    static constexpr Nanoseconds kUsualPeriod = kSecond;
    static constexpr Nanoseconds kLongestPeriod = 5 * kSecond;

    /// The first period is short, so that figures come soon.
    explicit Pace(Nanoseconds now)
        : start_(now - kUsualPeriod / 2), paid_until_(now - kAllowance) {}

    Nanoseconds period_end() const {
        return std::clamp(paid_until_, start_ + kUsualPeriod, start_ + kLongestPeriod);
    }
    void begin_period(Nanoseconds now) {
        start_ = now;
        paid_until_ = std::clamp(paid_until_, now - kAllowance, now);
    }
    /// `total` is the CPU time that all periods have cost so far.
    void note_cost(Nanoseconds total) {
        paid_until_ += kTimePerCost * std::max<Nanoseconds>(total - cost_, 0);
        cost_ = std::max(cost_, total);
    }

private:
    static constexpr int kTimePerCost = 10;
    /// How much unused time is saved up, as for the first lookups, which find no cache.
    static constexpr Nanoseconds kAllowance = 10 * kSecond;

    Nanoseconds start_;
    /// The time at which the cost so far is a tenth.
    Nanoseconds paid_until_;
    Nanoseconds cost_ = 0;
};

}  // namespace sonde::top
