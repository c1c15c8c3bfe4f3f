#include "lib/stub/parking.hpp"

#include <sys/syscall.h>

#include "lib/stub/channel.hpp"

namespace sonde::stub {
namespace {

constexpr Nanoseconds kTimeToRespond = 5 * kMillisecond;
/// The extra wait once the recorder has taken the slot. Its first read of a process takes the
/// longest.
constexpr Nanoseconds kTimeToRead = 10 * kMillisecond;
/// Spin this long before sleeping. A recorder on another CPU is often done by then, which saves a
/// wake-up.
constexpr Nanoseconds kTimeToSpin = 50'000;

/// The recorder's heartbeat when a parked thread last timed out.
constinit std::atomic<int64_t> absent_at = -1;

/// Returns the slot, which is in the phase kFilling.
ParkingSlot* claim_slot() noexcept {
    Shared& shared = *channel.shared;
    for (uint32_t i = 0; i < kParkingSlotCount; i++) {
        ParkingSlot& slot = shared.parking_slots[i];
        uint32_t state = slot.state;
        if (state % ParkingSlot::kPhases != ParkingSlot::kFree ||
            !slot.state.compare_exchange_strong(state, state + ParkingSlot::kFilling))
            continue;
        for (uint32_t used = shared.parking_slots_used; used <= i;)
            shared.parking_slots_used.compare_exchange_weak(used, i + 1);
        return &slot;
    }
    return nullptr;
}

}  // namespace

bool park(const unwind::Registers& registers, Nanoseconds weight) noexcept {
    Shared& shared = *channel.shared;
    ParkingSlot* slot =
        may_call(SYS_futex) && absent_at != shared.heartbeat ? claim_slot() : nullptr;
    if (slot == nullptr) return false;
    slot->pid = channel.pid;
    slot->tid = own_tid();
    slot->weight = weight;
    slot->registers = registers;
    uint32_t parked = ++slot->state;
    wake_recorder();
    for (Nanoseconds start = now();;) {
        uint32_t state = slot->state;
        if (state != parked && state != parked + 1) return true;
        Nanoseconds waited = now() - start;
        Nanoseconds left = kTimeToRespond + (state != parked ? kTimeToRead : 0) - waited;
        if (left > 0) {
            if (waited >= kTimeToSpin) futex_wait(slot->state, state, left);
        } else if (slot->state.compare_exchange_strong(state, ParkingSlot::vacated(state))) {
            absent_at = shared.heartbeat;
            return false;
        }
    }
}

}  // namespace sonde::stub
