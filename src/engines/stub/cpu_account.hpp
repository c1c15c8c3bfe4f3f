#pragma once

#include "base/hash_map.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines::stub {

/// Compares one process's samples with its CPU clocks, and keeps the difference in the profile.
///
/// A timer starts at a random phase, so a short thread gets either no sample or a sample that
/// weighs more than the thread ran. The excess is kept as a credit, and is subtracted from the
/// unsampled time of later threads and processes of the same name. So shares are unbiased, and
/// totals add up.
class CpuAccount {
public:
    CpuAccount(tracking::Tracker& tracker, uint32_t pid, std::shared_ptr<Nanoseconds> credit)
        : tracker_(tracker), pid_(pid), credit_(std::move(credit)) {}

    /// CPU clocks keep running through an exec. `carried` is the earlier program's `total`.
    void begin(Nanoseconds time, Nanoseconds carried, Nanoseconds process_clock,
               Nanoseconds thread_clock);
    /// For time that is in the profile, or is left out on purpose.
    void count(uint32_t tid, Nanoseconds cpu);
    void add_unsampled(tracking::Moment moment, Nanoseconds cpu, journal::WalkEnd cause);
    /// The `settle` functions account for all CPU time up to the reading `clock`. 0 means no
    /// reading.
    void settle_thread(tracking::Moment moment, Nanoseconds clock);
    /// For a thread that is still running. Leaves the last two intervals for its next samples.
    void catch_up(tracking::Moment moment, Nanoseconds clock);
    void settle_process(tracking::Moment moment, Nanoseconds clock);
    void forget_thread(uint32_t tid) { threads_.erase(tid); }

    /// The reason for all unsampled time from now on.
    void set_cause(journal::WalkEnd cause) { cause_ = cause; }
    bool has_cause() const { return cause_.has_value(); }
    Nanoseconds total() const { return total_; }

private:
    void settle(tracking::Moment moment, Nanoseconds difference);

    tracking::Tracker& tracker_;
    uint32_t pid_;
    std::shared_ptr<Nanoseconds> credit_;
    std::optional<journal::WalkEnd> cause_;
    /// The clock readings, of the process and of each thread, up to which all time is accounted
    /// for.
    Nanoseconds total_ = 0;
    HashMap<uint32_t, Nanoseconds> threads_;
};

}  // namespace sonde::engines::stub
