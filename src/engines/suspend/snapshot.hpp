#pragma once

#include <functional>

#include "debugger/debugger.hpp"
#include "runtimes/runtime.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines::suspend {

struct ThreadStates {
    /// By tid.
    HashMap<uint32_t, os::TaskStatus::State> states;
    /// The same, for the threads that wait for a known other one.
    HashMap<uint32_t, tracking::WaitCause> waits;
};

/// Takes one sample of each thread of `pid`. A thread is stopped only if it is running, or if
/// unwinding needs more of its registers. `when_scanned` is called before the first sample, once
/// the tracker knows the mappings.
ThreadStates take_snapshot(uint32_t pid, debugger::Debugger& debugger, tracking::Tracker& tracker,
                           const runtimes::RuntimeKinds& kinds,
                           const std::function<void()>& when_scanned);

}  // namespace sonde::engines::suspend
