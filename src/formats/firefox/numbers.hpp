#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "profile/profile.hpp"

/// Turns the numbers of a file that may be hostile into a profile's.
namespace sonde::formats::firefox {

/// Out-of-range values land just outside the limits, which then refuse them.
inline int64_t whole(double number) {
    constexpr auto kBound = static_cast<double>(profile::kMaxAmount) * 1.5;
    return std::isnan(number) ? 0 : std::llround(std::clamp(number, -kBound, kBound));
}

inline Nanoseconds nanoseconds(std::optional<double> milliseconds) {
    return std::clamp<int64_t>(whole(milliseconds.value_or(0) * kMillisecond), 0,
                               profile::kMaxAmount);
}

}  // namespace sonde::formats::firefox
