#pragma once

#include <array>

#include "base/units.hpp"
#include "journal/waits.hpp"

namespace sonde::tracking {

/// What can be seen of a wait while it lasts.
struct WaitCause {
    journal::WaitKind kind = journal::WaitKind::kUnknown;
    /// The word that it waits on, or 0.
    Address futex = 0;
    /// The thread that holds the lock or is being joined, or 0.
    uint32_t owner = 0;
    /// The owner can change while the wait lasts.
    bool follows_owner = false;
    /// False if the lock is free, or if its owner has taken it without learning of any waiter, and
    /// so can let go of it and take it again unnoticed.
    bool is_contended = true;
    /// Unless something else ends it first, it ends this long after its start, or at this time.
    Nanoseconds timeout = INT64_MAX;
    Nanoseconds deadline = INT64_MAX;
};

/// A system call of Linux, in which a thread waits.
struct SystemCall {
    /// Negative outside any call.
    int64_t number = -1;
    std::array<uint64_t, 6> arguments{};
};

/// All that the call's registers tell. The kind of a read or a write depends on its descriptor, and
/// stays unknown.
WaitCause cause_of(const SystemCall& call);
/// For a thread whose call is not known: what its arguments mean if the call is `futex`.
WaitCause cause_if_futex(SystemCall call);

}  // namespace sonde::tracking
