#pragma once

#include <cstdint>

/// Sampling by bytes. Points fall on the stream of allocated bytes as a Poisson process, one in
/// every `interval` on average, and a block is sampled if one falls in it. A block of S bytes then
/// has the chance p = 1 - exp(-S / interval), whatever came before it, so counting each sample 1/p
/// times makes every sum unbiased. The interval 1 is special: it samples every block.
///
/// The libraries do not link libm, so none of this uses it. All of it is signal-safe.
namespace sonde::poisson {

constexpr uint64_t kDefaultHeapInterval = 512 * uint64_t{1024};
constexpr uint64_t kMaxHeapInterval = uint64_t{1} << 40;

/// 1 - exp(-x), for x from 0 up.
double chance_within(double x) noexcept;

/// SplitMix64.
class Random {
public:
    constexpr explicit Random(uint64_t seed = 0) noexcept : state_(seed) {}

    uint64_t next() noexcept {
        uint64_t x = state_ += 0x9e3779b97f4a7c15;
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
        x = (x ^ x >> 27) * 0x94d049bb133111eb;
        return x ^ x >> 31;
    }
    /// Above 0 and below 1.
    double fraction() noexcept { return (static_cast<double>(next() >> 12) + 0.5) * 0x1p-52; }

private:
    uint64_t state_;
};

/// The bytes up to the next point, rounded up. A block is sampled if it has at least that many.
uint64_t draw_gap(uint64_t interval, Random& random) noexcept;

struct Estimate {
    int64_t bytes = 0;
    int64_t objects = 0;
};
/// What one sample stands for. Fractions are rounded at random, which keeps them unbiased.
Estimate estimate_from(uint64_t size, uint64_t interval, Random& random) noexcept;

}  // namespace sonde::poisson
