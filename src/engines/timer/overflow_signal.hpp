#pragma once

#include "engines/timer/target.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::engines::timer {

/// A perf event whose overflow signals one thread, only if the interrupt finds the thread in user
/// mode. The event changes nothing in the target, and disappears when our process exits.
class OverflowSignal {
public:
    static Result<OverflowSignal> open(uint32_t tid);
    /// Whether the kernel lets our events signal that thread.
    static bool may_signal(const ThreadState& state);

    /// Returns a signal that the thread would not notice if it arrived while the thread is not
    /// traced, or 0 if there is none.
    int choose_signal(const ThreadState& state, Nanoseconds cpu_time);
    /// Whether exactly two stops so far have used an ordinary signal (see `is_ordinary`).
    bool relies_on_ordinary_signal() const { return is_ordinary() && ordinary_stops_ == 2; }
    /// Has `signal` sent once the thread has run for a moment.
    Result<> enable(int signal);
    /// `has_fired` is false if the thread did not get to user mode in time.
    void disable(bool has_fired);
    /// Whether the present signal is an ordinary one, which the program might block, and not one
    /// that the C library reserves.
    bool is_ordinary() const;
    bool has_sent(const siginfo_t& info) const;

private:
    explicit OverflowSignal(perf::Event event) : event_(std::move(event)) {}

    perf::Event event_;
    int signal_ = 0;
    uint64_t period_ = 0;
    uint64_t next_period_ = 0;
    /// How many more polls must find an ordinary signal ignored and unblocked before it is used.
    int polls_needed_ = 2;
    Nanoseconds cpu_at_poll_ = 0;
    int ordinary_stops_ = 0;
};

}  // namespace sonde::engines::timer
