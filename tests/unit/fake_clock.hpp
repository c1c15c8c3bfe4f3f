#pragma once

#include "os/policy_clock.hpp"

namespace sonde {

/// For tests. Its time passes only in `sleep`, which returns at once.
class FakeClock final : public Clock {
public:
    static constexpr Nanoseconds kStart = 1000 * kSecond;
    /// 2030-01-01 at 00:00 UTC.
    static constexpr Nanoseconds kWallStart = 1'893'456'000 * kSecond;

    Nanoseconds now() const override { return kStart + elapsed_; }
    Nanoseconds wall_time() const override { return kWallStart + elapsed_; }
    void sleep(Nanoseconds duration) override { elapsed_ += duration; }

    Nanoseconds elapsed() const { return elapsed_; }

private:
    Nanoseconds elapsed_ = 0;
};

}  // namespace sonde
