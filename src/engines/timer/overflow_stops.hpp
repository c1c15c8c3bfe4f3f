#pragma once

#include "engines/timer/overflow_signal.hpp"
#include "engines/timer/tracees.hpp"

namespace sonde::engines::timer {

/// Stops a running thread on request, at its next interrupt in user mode. It is traced only from
/// the request to the stop, which mostly takes under 0.1 ms. This needs perf.
///
/// A thread that begins to wait first stays traced until a later request succeeds, or for a while.
/// Letting go of it has a moment in which nothing can be repaired, and so is done seldom.
class OverflowStops {
public:
    OverflowStops(Tracees& tracees, suspend::Debugger& debugger, bool may_inject)
        : tracees_(tracees), debugger_(debugger), may_inject_(may_inject) {}

    /// The error has only a code.
    Result<> request(ThreadId id);
    bool is_pending(uint32_t tid) const { return pending_.contains(tid); }
    size_t pending_count() const { return pending_.size(); }
    /// When the oldest request that is pending was made.
    Nanoseconds pending_since() const { return pending_since_; }
    /// Why the thread's last request was not made, if it could have done harm.
    std::optional<unwind::End> obstacle(uint32_t tid) const;

    bool has_sent(uint32_t tid, const siginfo_t& info) const;
    /// The thread is about to be let go.
    void note_stop(uint32_t tid);
    /// Ends a stop. It may first have the process ignore a signal that is safer for the next ones.
    void resume(ThreadId id);
    /// Gives up all requests once one of the threads waits or they are late, and lets go of threads
    /// that have lingered.
    void expire();
    void cancel_all();
    void forget(uint32_t tid);

private:
    Tracees& tracees_;
    suspend::Debugger& debugger_;
    bool may_inject_;
    std::map<uint32_t, OverflowSignal> events_;
    /// The rest of our descriptors are for other uses.
    size_t most_events_ = trace::descriptor_limit() / 8;
    std::map<uint32_t, ThreadId> pending_;
    Nanoseconds pending_since_ = 0;
    Nanoseconds next_check_ = 0;
    /// The threads that are traced with no request, and since when.
    std::map<uint32_t, Nanoseconds> lingering_;
    HashMap<uint32_t, unwind::End> obstacles_;
};

}  // namespace sonde::engines::timer
