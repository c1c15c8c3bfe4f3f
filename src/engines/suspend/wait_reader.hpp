#pragma once

#include "engines/suspend/stopped_thread.hpp"

namespace sonde::engines::suspend {

/// Gets the stacks of waiting threads without waking them.
///
/// The system shows only a few registers of a blocked thread. If a walk needs another, the thread
/// is stopped once, provided that is harmless. Otherwise the frame pointer is inferred from the
/// code. The registers are then reused whenever the thread waits at the same place and they lead to
/// the same frames.
class WaitReader {
public:
    WaitReader(debugger::Debugger& debugger, sampling::StackWalker& walker)
        : debugger_(debugger), walker_(walker) {}

    /// Nothing if the thread runs, has run meanwhile, or has been asked to stop. Valid until the
    /// walker's next walk.
    std::optional<tracking::RawStack> read(debugger::ThreadId id,
                                           const tracking::AddressSpace& space, bool may_stop);
    /// For the last stack that `read` gave: when the thread was in that wait, and its activity
    /// then.
    Nanoseconds read_at() const { return read_at_; }
    debugger::Activity activity() const { return activity_; }
    /// And what it waited for then.
    tracking::WaitCause cause(debugger::ThreadId id) {
        return early_cause_ ? *early_cause_ : examine(id);
    }
    /// Whether the last `read` found the thread waiting, but the wait ended too soon.
    bool was_too_late() const { return was_too_late_; }
    /// These two are from when `read` last found that thread waiting.
    debugger::Activity activity_of(debugger::ThreadId id) { return threads_[id.tid].activity; }
    const debugger::Position& position_of(debugger::ThreadId id) {
        return threads_[id.tid].last_read;
    }
    /// What the thread waits for, if it is still in the wait that `read` last found.
    tracking::WaitCause examine(debugger::ThreadId id) {
        return debugger_.examine_wait(id, position_of(id));
    }
    /// The least time for which the thread was ready to run, from the end of that wait until it got
    /// a CPU at `time`.
    Nanoseconds delay_until(debugger::ThreadId id, Nanoseconds time);
    /// Caches the registers of a stop that `read` requested. False for any other stop.
    bool take(const debugger::Stop& stop, const tracking::AddressSpace& space);
    void forget(debugger::ThreadId id) { threads_.erase(id.tid); }

private:
    struct Known {
        debugger::Position position;
        size_t frames_hash = 0;
    };
    struct Thread {
        std::vector<Known> known;
        debugger::Position last_read;
        debugger::Activity activity;
        /// How much of its stack the last walk needed; 0 if a copy is of no use.
        size_t copy_size = 4 * kKiB;
        bool is_asked = false;
        Nanoseconds next_stop = 0;
    };

    /// Walks what the walker has been given. Nothing if that needs registers that are not known.
    std::optional<tracking::RawStack> walk_with_known(Thread& thread,
                                                      const tracking::AddressSpace& space);
    std::optional<tracking::RawStack> walk_live(debugger::ThreadId id, Thread& thread,
                                                const tracking::AddressSpace& space, bool may_stop);
    bool has_not_run(debugger::ThreadId id);
    static void remember(Thread& thread, const debugger::Position& position,
                         const tracking::RawStack& stack);

    debugger::Debugger& debugger_;
    sampling::StackWalker& walker_;
    HashMap<uint32_t, Thread> threads_;
    Nanoseconds read_at_ = 0;
    debugger::Activity activity_;
    std::optional<tracking::WaitCause> early_cause_;
    bool was_too_late_ = false;
};

}  // namespace sonde::engines::suspend
