#pragma once

#include "engines/local/labels.hpp"
#include "engines/local/process.hpp"

/// The dynamic model may allocate on a thread's first access, which a signal handler must not.
#define SONDE_THREAD_LOCAL constinit thread_local __attribute__((tls_model("initial-exec")))

namespace sonde::engines::local {

constexpr int kNoTimer = -1;

/// What the library keeps for a thread that has set a label or registered. Slots are never freed,
/// so any thread can look at any of them; a new thread takes over the slot of one that has exited.
struct ThreadSlot {
    std::atomic<uint32_t> tid;
    /// When the thread took the slot and when it exited; kForever while it lives.
    std::atomic<Nanoseconds> start;
    std::atomic<Nanoseconds> end;
    /// Only the thread puts one here. Whoever takes it out deletes it.
    std::atomic<int> timer;
    /// The thread's stack for signal handlers; null until one of the slot's threads needs it.
    void* signal_stack;
    /// Called when the thread exits.
    void (*on_exit)(ThreadSlot&);
    ThreadSlot* next;
    ThreadLabels labels;
};

/// Null until `claim_slot`. Reading it is signal-safe.
extern SONDE_THREAD_LOCAL ThreadSlot* current_slot;

/// The calling thread's slot; null if there is no memory.
ThreadSlot* claim_slot() noexcept;
/// The head of a list that only ever grows at the front.
ThreadSlot* first_slot() noexcept;
/// The slot that thread `tid` had at `time`, or null.
const ThreadSlot* slot_at(uint32_t tid, Nanoseconds time) noexcept;

/// Keeps the labels of threads that exit from `time` on, whose samples are still to be read.
/// kForever keeps none.
void keep_slots_since(Nanoseconds time) noexcept;
/// Frees the slots of the threads that a fork left behind.
void reset_slots_after_fork() noexcept;

}  // namespace sonde::engines::local
