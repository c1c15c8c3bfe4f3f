#pragma once

#include <cstddef>
#include <cstdint>

namespace sonde::journal {

/// Why a thread was off the CPU, as far as its engine could tell. The values are stored in
/// journals.
enum class WaitKind : uint8_t {
    kUnknown = 0,
    kReady = 1,
    kThrottled = 2,  // ready, but its cgroup has used up its quota
    kLock = 3,       // any futex, so a condition variable too
    kJoin = 4,
    kChild = 5,
    kSleep = 6,
    kDisk = 7,
    kPageFault = 8,
    kPipe = 9,
    kNetwork = 10,
    kAccept = 11,
    kPoll = 12,
    kInput = 13,  // a terminal, an eventfd and their like
    /// A futex, in the way that glibc's writers wait for readers. Other locks can look the same.
    kReaders = 14,
};
constexpr size_t kWaitKinds = 15;

constexpr bool awaits_lock(WaitKind kind) {
    return kind == WaitKind::kLock || kind == WaitKind::kReaders;
}

/// Whether such a wait is for data, or for room for data, which another thread may provide.
constexpr bool awaits_data(WaitKind kind) {
    return kind == WaitKind::kPipe || kind == WaitKind::kNetwork || kind == WaitKind::kPoll ||
           kind == WaitKind::kInput;
}

/// What a thread has to do with its interpreter's global lock. The values are stored in journals.
enum class GlobalLock : uint8_t { kNone = 0, kHeld = 1, kAwaited = 2 };

}  // namespace sonde::journal
