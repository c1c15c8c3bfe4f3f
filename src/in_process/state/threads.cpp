#include "in_process/state/threads.hpp"

#include "os/clock.hpp"

namespace sonde::in_process {
namespace {

constinit std::atomic<ThreadSlot*> head = nullptr;
constinit std::atomic<Nanoseconds> kept_since = kForever;
/// The `end` of a slot that a new thread is claiming. No time lies before it, so readers skip the
/// slot.
constexpr Nanoseconds kTaken = INT64_MIN;

ThreadSlot* reuse_slot() noexcept {
    Nanoseconds limit = kept_since;
    for (ThreadSlot* slot = head; slot != nullptr; slot = slot->next) {
        Nanoseconds end = slot->end;
        if (end == kTaken || end >= limit || !slot->end.compare_exchange_strong(end, kTaken))
            continue;
        // Clear the tid first, or readers would take the slot for the old thread's.
        slot->tid = 0;
        slot->end = kForever;
        return slot;
    }
    return nullptr;
}

ThreadSlot* add_slot() noexcept {
    // Not constructed, since that would touch every page.
    auto* slot = static_cast<ThreadSlot*>(map_zeros(sizeof(ThreadSlot)));
    if (slot == nullptr) return nullptr;
    slot->end = kForever;
    slot->next = head;
    while (!head.compare_exchange_weak(slot->next, slot)) {
    }
    return slot;
}

}  // namespace

SONDE_THREAD_LOCAL ThreadSlot* current_slot = nullptr;
SONDE_THREAD_LOCAL uint32_t ignoring = 0;

void release_slot(ThreadSlot& slot) noexcept {
    mine(current_slot) = nullptr;
    slot.end = monotonic_now();
}

ThreadSlot* claim_slot() noexcept {
    if (ThreadSlot* slot = mine(current_slot)) return slot;
    ThreadSlot* slot = reuse_slot();
    if (slot == nullptr) slot = add_slot();
    if (slot == nullptr) return nullptr;
    slot->labels.reset();
    slot->start = monotonic_now();
    slot->tid = own_tid();
    if (!release_at_exit(*slot)) {
        release_slot(*slot);
        return nullptr;
    }
    std::atomic_signal_fence(std::memory_order_release);
    return mine(current_slot) = slot;
}

ThreadSlot* first_slot() noexcept { return head; }

const ThreadSlot* slot_at(uint32_t tid, Nanoseconds time) noexcept {
    for (const ThreadSlot* slot = head; slot != nullptr; slot = slot->next) {
        if (slot->tid == tid && slot->start <= time && time < slot->end) return slot;
    }
    return nullptr;
}

void keep_slots_since(Nanoseconds time) noexcept { kept_since = time; }

void reset_slots_after_fork() noexcept {
    kept_since = kForever;
    for (ThreadSlot* slot = head; slot != nullptr; slot = slot->next) {
        slot->tid = own_tid();
        if (slot != mine(current_slot)) slot->end = 0;
    }
}

}  // namespace sonde::in_process
