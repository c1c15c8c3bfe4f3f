#pragma once

#include "sampling/stack_walker.hpp"

namespace sonde::sampling {

/// A thread that samples itself, in a signal handler or in malloc, cannot read its runtime's
/// frames. So it reports its native stack, and then holds still while this class reads them.
class HeldThreads {
public:
    /// All must outlive it.
    HeldThreads(runtimes::RuntimeKinds kinds, os::MemoryReader& memory, tracking::Tracker& tracker,
                const Clock& clock)
        : runtimes_(std::move(kinds), memory, tracker, clock), walker_(memory, &runtimes_) {}

    /// Whether the process has a runtime. It attaches to one that has started.
    bool has_runtime(os::ThreadId id, const tracking::AddressSpace& space);
    /// Adds the runtime's frames to `stack`, which has its `space` and may lack its innermost
    /// frames. `is_held` says whether the thread has not given up waiting yet. If it has, the stack
    /// is marked. The frames and the result, which may be null, are valid until the next call.
    const runtimes::LogicalThread* add_frames(const StoppedThread& thread,
                                              const std::function<bool()>& is_held,
                                              tracking::RawStack& stack);
    ProcessRuntimes& runtimes() { return runtimes_; }

private:
    /// Nobody reports the ends of threads, so all are forgotten from time to time.
    void note_thread(os::ThreadId id);

    ProcessRuntimes runtimes_;
    StackWalker walker_;
    /// By tid, the pid.
    HashMap<uint32_t, uint32_t> threads_;
};

}  // namespace sonde::sampling
