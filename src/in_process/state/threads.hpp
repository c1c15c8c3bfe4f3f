#pragma once

#include "in_process/state/labels.hpp"
#include "in_process/state/process.hpp"
#include "in_process/state/thread_local.hpp"

namespace sonde::in_process {

/// What the library keeps for a thread that has set a label. Slots are never freed,
/// so any thread can look at any of them; a new thread takes over the slot of one that has exited.
struct ThreadSlot {
    std::atomic<uint32_t> tid;
    /// When the thread took the slot and when it exited; kForever while it lives.
    std::atomic<Nanoseconds> start;
    std::atomic<Nanoseconds> end;
    ThreadSlot* next;
    ThreadLabels labels;
};

/// Null until `claim_slot`. Reading it is signal-safe.
extern SONDE_THREAD_LOCAL ThreadSlot* current_slot;

/// The calling thread's slot; null if there is no memory.
ThreadSlot* claim_slot() noexcept;
/// Has `release_slot` called when the calling thread exits. False if that cannot be done.
bool release_at_exit(ThreadSlot& slot) noexcept;
void release_slot(ThreadSlot& slot) noexcept;
/// The head of a list that only ever grows at the front.
ThreadSlot* first_slot() noexcept;
/// The slot that thread `tid` had at `time`, or null.
const ThreadSlot* slot_at(uint32_t tid, Nanoseconds time) noexcept;

/// Keeps the labels of threads that exit from `time` on, whose samples are still to be read.
/// kForever keeps none.
void keep_slots_since(Nanoseconds time) noexcept;
/// In a forked child, frees the slots of the parent's other threads.
void reset_slots_after_fork() noexcept;

/// While it is not 0, the thread's allocations are not counted. Its frees are.
extern SONDE_THREAD_LOCAL uint32_t ignoring;

/// For the library's own allocations.
class Ignoring {
public:
    Ignoring() noexcept { begin(); }
    Ignoring(const Ignoring&) = delete;
    Ignoring& operator=(const Ignoring&) = delete;
    ~Ignoring() { end(); }

    static void begin() noexcept { mine(ignoring)++; }
    static void end() noexcept { mine(ignoring) -= mine(ignoring) != 0 ? 1 : 0; }
};

}  // namespace sonde::in_process
