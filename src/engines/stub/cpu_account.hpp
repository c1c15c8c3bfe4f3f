#pragma once

#include "base/hash_map.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines::stub {

/// Compares one process's samples with its CPU clocks, and reports the differences as balances.
class CpuAccount {
public:
    CpuAccount(tracking::Tracker& tracker, uint32_t pid) : tracker_(tracker), pid_(pid) {}

    /// CPU clocks keep running through an exec. `carried` is the earlier program's `total`.
    void begin(Nanoseconds time, Nanoseconds carried, Nanoseconds process_clock,
               Nanoseconds thread_clock);
    /// For time that is in the profile.
    void count(uint32_t tid, Nanoseconds cpu);
    void add_unsampled(tracking::Moment moment, Nanoseconds cpu, journal::WalkEnd cause);
    /// For time that the program has asked to be left out.
    void add_paused(tracking::Moment moment, Nanoseconds cpu);
    /// The `settle` functions account for all CPU time up to the reading `clock`. 0 means no
    /// reading.
    void settle_thread(tracking::Moment moment, Nanoseconds clock);
    void settle_process(tracking::Moment moment, Nanoseconds clock);
    void forget_thread(uint32_t tid) { threads_.erase(tid); }

    /// The reason for all unsampled time from now on.
    void set_cause(journal::WalkEnd cause) { cause_ = cause; }
    bool has_cause() const { return cause_.has_value(); }
    Nanoseconds total() const { return process_.accounted; }
    /// The last reading of the process's clock that was settled.
    Nanoseconds settled() const { return process_.settled; }

private:
    /// Readings of a CPU clock.
    struct Marks {
        /// All time up to here is in the profile, or in a balance.
        Nanoseconds accounted = 0;
        Nanoseconds settled = 0;
    };

    /// Returns the balance.
    Nanoseconds settle(tracking::Moment moment, Marks& marks, Nanoseconds clock);
    bool is_recorded(tracking::Moment moment) const;

    tracking::Tracker& tracker_;
    uint32_t pid_;
    std::optional<journal::WalkEnd> cause_;
    bool has_paused_ = false;
    /// The sum of the balances that were put down to a blocked signal.
    Nanoseconds late_ = 0;
    Marks process_;
    HashMap<uint32_t, Marks> threads_;
};

}  // namespace sonde::engines::stub
