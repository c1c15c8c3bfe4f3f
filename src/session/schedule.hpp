#pragma once

#include <cstdint>

#include "os/policy_clock.hpp"

namespace sonde::session {

/// Decides when periods end. The boundaries lie on a fixed grid, so a rotation that comes late
/// does not shift the later ones, and processes that share an origin rotate together.
class PeriodSchedule {
public:
    static constexpr Nanoseconds kNever = INT64_MAX;

    /// A `length` of 0 is no rotation. An `origin` of 0 is the time of the first `plan`.
    PeriodSchedule(const Clock& clock, Nanoseconds length, Nanoseconds origin)
        : clock_(clock), length_(length), origin_(origin) {}

    /// The recording ends at `time`, so a boundary just before that begins no period.
    void stop_at(Nanoseconds time) { stop_ = time; }
    /// Moves on to the next boundary. Call it at the start, and whenever `is_due`. While
    /// finishing `is_behind`, the present period runs on past boundaries, up to a limit.
    void plan(bool is_behind = false);

    /// kNever before the first `plan`.
    Nanoseconds boundary() const { return boundary_; }
    bool is_due() const { return clock_.now() >= boundary_; }
    /// Whether the present period ends at `boundary`.
    bool rotates() const { return rotates_; }

private:
    const Clock& clock_;
    Nanoseconds length_;
    Nanoseconds origin_;
    Nanoseconds stop_ = kNever;
    Nanoseconds boundary_ = kNever;
    bool rotates_ = false;
    /// The boundaries in a row that have been skipped.
    int skipped_ = 0;
};

}  // namespace sonde::session
