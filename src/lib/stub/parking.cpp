#include "lib/stub/parking.hpp"

#include <sys/syscall.h>

#include "lib/stub/channel.hpp"

namespace sonde::stub {
namespace {

constexpr Nanoseconds kTimeToCome = 5 * kMillisecond;
/// The first reading of a process takes the longest.
constexpr Nanoseconds kTimeToRead = 10 * kMillisecond;
/// A recorder that has a CPU of its own is often done by then, which saves waking this thread.
constexpr Nanoseconds kTimeToSpin = 50'000;

/// The recorder's heartbeat when it last failed to come.
constinit std::atomic<int64_t> absent_at = -1;

/// Returns the berth, which is in the phase kFilling.
Berth* claim_berth() noexcept {
    Shared& shared = *channel.shared;
    for (uint32_t i = 0; i < kBerthCount; i++) {
        Berth& berth = shared.berths[i];
        uint32_t state = berth.state;
        if (state % Berth::kPhases != Berth::kFree ||
            !berth.state.compare_exchange_strong(state, state + Berth::kFilling))
            continue;
        for (uint32_t used = shared.berths_used; used <= i;)
            shared.berths_used.compare_exchange_weak(used, i + 1);
        return &berth;
    }
    return nullptr;
}

}  // namespace

bool park(const unwind::Registers& registers, Nanoseconds weight) noexcept {
    Shared& shared = *channel.shared;
    Berth* berth = may_call(SYS_futex) && absent_at != shared.heartbeat ? claim_berth() : nullptr;
    if (berth == nullptr) return false;
    berth->pid = channel.pid;
    berth->tid = own_tid();
    berth->weight = weight;
    berth->registers = registers;
    uint32_t parked = ++berth->state;
    wake_recorder();
    for (Nanoseconds start = now();;) {
        uint32_t state = berth->state;
        if (state != parked && state != parked + 1) return true;
        Nanoseconds waited = now() - start;
        Nanoseconds left = kTimeToCome + (state != parked ? kTimeToRead : 0) - waited;
        if (left > 0) {
            if (waited >= kTimeToSpin) futex_wait(berth->state, state, left);
        } else if (berth->state.compare_exchange_strong(state, Berth::vacated(state))) {
            absent_at = shared.heartbeat;
            return false;
        }
    }
}

}  // namespace sonde::stub
