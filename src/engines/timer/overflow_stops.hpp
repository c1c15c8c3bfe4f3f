#pragma once

#include "engines/timer/overflow_signal.hpp"
#include "engines/timer/tracees.hpp"

namespace sonde::engines::timer {

/// Stops a running thread on request, at its next interrupt in user mode. The thread is traced only
/// from the request to the stop, which mostly takes under 0.1 ms. This needs perf.
///
/// A thread that blocks before the interrupt stays traced for a while, and stops just after it
/// wakes. Otherwise the start of each burst of work would never be sampled. Detaching a thread that
/// is not stopped also has a short window in which an interrupted system call cannot be repaired,
/// so it is done seldom.
class OverflowStops {
public:
    OverflowStops(Tracees& tracees, debugger::Debugger& debugger, bool may_inject)
        : tracees_(tracees), debugger_(debugger), may_inject_(may_inject) {}

    /// The error has only a code.
    Result<> request(ThreadId id);
    bool is_pending(uint32_t tid) const { return pending_.contains(tid); }
    /// Whether the thread's request was made while it was on a CPU, and was carried over a wait
    /// since.
    bool is_carried(uint32_t tid) const { return carried_.contains(tid); }
    size_t pending_count() const { return pending_.size(); }
    /// When the oldest request that is pending was made.
    Nanoseconds pending_since() const { return pending_since_; }
    /// Why the thread's last request was refused, if the stop could have harmed the program.
    std::optional<journal::WalkEnd> obstacle(uint32_t tid) const;

    bool has_sent(uint32_t tid, const siginfo_t& info) const;
    /// Ends the request of a thread that has stopped. False if it had none.
    bool note_stop(uint32_t tid);
    /// Detaches a stopped thread. It may first make the process ignore the C library's signal,
    /// which is safer for later stops than an ordinary signal.
    void resume(ThreadId id);
    /// Stops waiting for threads that have blocked, cancels overdue requests, and detaches threads
    /// that have stayed traced for too long.
    void expire();
    /// Cancels the pending requests, but not the carried ones.
    void cancel_pending();
    void cancel_all();
    void forget(uint32_t tid);

private:
    Tracees& tracees_;
    debugger::Debugger& debugger_;
    bool may_inject_;
    std::map<uint32_t, OverflowSignal> events_;
    /// The rest of our descriptors are for other uses.
    size_t most_events_ = tracking::descriptor_limit() / 8;
    std::map<uint32_t, ThreadId> pending_;
    /// Each thread's Activity::timeslices at the time of its request.
    HashMap<uint32_t, uint64_t> timeslices_;
    Nanoseconds pending_since_ = 0;
    Nanoseconds next_check_ = 0;
    /// The threads that are still traced without a pending request, and since when.
    std::map<uint32_t, Nanoseconds> lingering_;
    std::set<uint32_t> carried_;
    HashMap<uint32_t, journal::WalkEnd> obstacles_;
};

}  // namespace sonde::engines::timer
