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

    /// Nothing if the thread runs, or has been asked to stop. The caller must make sure afterwards
    /// that it has not run meanwhile. Valid until the walker's next walk.
    std::optional<tracking::RawStack> read(debugger::ThreadId id,
                                           const tracking::AddressSpace& space, bool may_stop);
    /// What the thread waits for, if it is still in the wait that `read` last found.
    tracking::WaitCause examine(debugger::ThreadId id) {
        return debugger_.examine_wait(id, threads_[id.tid].last_read);
    }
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
        bool is_asked = false;
        Nanoseconds next_stop = 0;
    };

    static void remember(Thread& thread, const debugger::Position& position,
                         const tracking::RawStack& stack);

    debugger::Debugger& debugger_;
    sampling::StackWalker& walker_;
    HashMap<uint32_t, Thread> threads_;
};

}  // namespace sonde::engines::suspend
