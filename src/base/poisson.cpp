#include "base/poisson.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace sonde::poisson {
namespace {

/// With x = m * 2^e and z = (m - 1) / (m + 1), ln x = e ln 2 + 2 (z + z^3/3 + z^5/5 + ...).
double logarithm(double x) noexcept {
    constexpr int kFractionBits = 52;
    constexpr int64_t kBias = 1023;
    // This puts m between the roots of a half and of two, where |z| is below 0.172.
    int64_t exponent = (std::bit_cast<int64_t>(x * std::numbers::sqrt2) >> kFractionBits) - kBias;
    double m = x * std::bit_cast<double>((kBias - exponent) << kFractionBits);
    double z = (m - 1) / (m + 1);
    double series = 0;
    for (int power = 19; power > 0; power -= 2) series = series * z * z + 1.0 / power;
    return static_cast<double>(exponent) * std::numbers::ln2 + 2 * z * series;
}

}  // namespace

double chance_within(double x) noexcept {
    // Beyond this, a double cannot tell it from 1.
    constexpr double kCertain = 40;
    constexpr double kSmall = 0x1p-6;
    if (x > kCertain) return 1;
    int halvings = 0;
    for (; x > kSmall; halvings++) x /= 2;
    double chance = 0;
    for (int term = 8; term > 0; term--) chance = x / term * (1 - chance);
    // The chance within twice as much is that of not missing twice.
    for (; halvings > 0; halvings--) chance *= 2 - chance;
    return chance;
}

uint64_t draw_gap(uint64_t interval, Random& random) noexcept {
    if (interval == 1) return 0;
    return static_cast<uint64_t>(-logarithm(random.fraction()) * static_cast<double>(interval)) + 1;
}

Estimate estimate_from(uint64_t size, uint64_t interval, Random& random) noexcept {
    // No machine has a larger block, and sums of these stay far from overflowing.
    constexpr uint64_t kLargest = uint64_t{1} << 48;
    size = std::min(size, kLargest);
    if (interval == 1 || size == 0) return {static_cast<int64_t>(size), 1};
    auto bytes = static_cast<double>(size);
    double objects = 1 / chance_within(bytes / static_cast<double>(interval));
    auto rounded = [&](double value) {
        auto whole = static_cast<int64_t>(value);
        return whole + (random.fraction() < value - static_cast<double>(whole) ? 1 : 0);
    };
    return {rounded(bytes * objects), rounded(objects)};
}

}  // namespace sonde::poisson
