#pragma once

#include "lib/core/session.hpp"

/// The thread that runs the session, and how the host's threads speak to it.
///
/// A second thread, the keeper, only waits for the worker. glibc calls `exit` on whichever thread
/// ends last, and the host's exit handlers need the host's descriptors, which the keeper still has.
namespace sonde::lib::worker {

// One thread at a time may use these.

/// Starts both threads, and returns at once. `wanted` must stay until `join`.
Result<> launch(const Settings& wanted, Session::Boundary boundary);
/// Runs `request` on the worker. Fails with the cause if there is no session.
Result<> call(const std::function<Result<>(Session&)>& request);
/// Closes the session if there is one, and returns once both threads have gone.
Result<> join(Session::Boundary boundary);

/// Has the profile written and sampling halted, until `release`, for a process that is about to be
/// replaced or to end. It gives up if the worker makes no progress for two seconds, as when the
/// caller holds the allocator's lock; the journal is then left. In a vfork child it does nothing,
/// and returns false. Signal-safe.
bool hold(Session::Boundary boundary) noexcept;
void release() noexcept;

/// Resets the state in a forked child, which has neither thread.
void forget() noexcept;

}  // namespace sonde::lib::worker
