#pragma once

#include "tracking/tracker.hpp"

namespace sonde::engines {

/// Keeps the CPU time that a process uses after perf has reported its exit. That record comes
/// before the kernel frees the process's memory, and also when the process starts a setuid program.
class ExitWatch {
public:
    /// If exits are sampled, it keeps only the time of setuid programs.
    ExitWatch(tracking::Tracker& tracker, bool are_exits_sampled)
        : tracker_(tracker), are_exits_sampled_(are_exits_sampled) {}

    /// For a process's last thread, which the tracker must still have. Its time is accounted for up
    /// to the reading `clock` of the process's CPU clock.
    void add(tracking::Moment exit, Nanoseconds clock);
    /// Reads the clocks that are due, or all of them.
    void poll(bool reads_all);
    bool watches(uint32_t pid) const;
    /// When `poll` is next due.
    Nanoseconds due() const;
    /// All the time that it has reported.
    Nanoseconds total() const { return total_; }

private:
    struct Watched {
        tracking::Tracker::EndedThread thread;
        Nanoseconds accounted = 0;
        Nanoseconds last_reading = 0;
        Nanoseconds due = 0;
    };
    // The clock goes when the parent reaps the process, so what follows the last reading is missed.
    static constexpr Nanoseconds kWhileExiting = 2 * kMillisecond;
    static constexpr Nanoseconds kWhileAlive = 10 * kMillisecond;

    /// False once there is no more to learn.
    bool read(Watched& watched, Nanoseconds now);

    tracking::Tracker& tracker_;
    bool are_exits_sampled_;
    std::vector<Watched> watched_;
    Nanoseconds total_ = 0;
};

}  // namespace sonde::engines
