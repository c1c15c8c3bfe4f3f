#include "engines/local/threads.hpp"

#include <pthread.h>

#include <utility>

#include "base/clock.hpp"

namespace sonde::engines::local {
namespace {

constinit std::atomic<ThreadSlot*> head = nullptr;
constinit std::atomic<Nanoseconds> kept_since = kForever;
// glibc's pthread_once starts afresh in a child that was forked in the middle of it.
constinit pthread_once_t key_once = PTHREAD_ONCE_INIT;
constinit pthread_key_t exit_key{};
constinit bool has_key = false;

void release(void* value) {
    ThreadSlot& slot = *static_cast<ThreadSlot*>(value);
    if (auto* on_exit = std::exchange(slot.on_exit, nullptr)) on_exit(slot);
    current_slot = nullptr;
    slot.end = monotonic_now();
}

ThreadSlot* reuse_slot() noexcept {
    Nanoseconds limit = kept_since;
    for (ThreadSlot* slot = head; slot != nullptr; slot = slot->next) {
        Nanoseconds end = slot->end;
        if (end >= limit) continue;
        // Readers skip it from here on, and would otherwise take it for the old thread's.
        uint32_t tid = slot->tid;
        if (tid == 0 || !slot->tid.compare_exchange_strong(tid, 0)) continue;
        if (slot->end.compare_exchange_strong(end, kForever)) return slot;
        slot->tid = tid;
    }
    return nullptr;
}

ThreadSlot* add_slot() noexcept {
    // Not constructed, since that would touch every page.
    auto* slot = static_cast<ThreadSlot*>(map_zeros(sizeof(ThreadSlot)));
    if (slot == nullptr) return nullptr;
    slot->end = kForever;
    slot->timer = kNoTimer;
    slot->next = head;
    while (!head.compare_exchange_weak(slot->next, slot)) {
    }
    return slot;
}

}  // namespace

SONDE_THREAD_LOCAL ThreadSlot* current_slot = nullptr;

ThreadSlot* claim_slot() noexcept {
    if (current_slot != nullptr) return current_slot;
    ::pthread_once(&key_once, [] { has_key = ::pthread_key_create(&exit_key, release) == 0; });
    if (!has_key) return nullptr;
    ThreadSlot* slot = reuse_slot();
    if (slot == nullptr) slot = add_slot();
    if (slot == nullptr) return nullptr;
    slot->labels.reset();
    slot->start = monotonic_now();
    slot->tid = own_tid();
    if (::pthread_setspecific(exit_key, slot) != 0) {
        release(slot);
        return nullptr;
    }
    std::atomic_signal_fence(std::memory_order_release);
    return current_slot = slot;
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
        // A child inherits no timers.
        slot->timer = kNoTimer;
        slot->tid = own_tid();
        if (slot == current_slot) continue;
        slot->on_exit = nullptr;
        slot->end = 0;
    }
}

}  // namespace sonde::engines::local
