#pragma once

#include <functional>

#include "debugger/debugger.hpp"
#include "runtimes/runtime.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines::suspend {

/// Gives each thread of `pid` one sample. Only those that run, or whose walk needs it, are stopped.
/// `when_scanned` is called before, once the tracker knows the mappings. Returns the state that
/// each thread was found in, by its tid.
HashMap<uint32_t, os::TaskStatus::State> take_snapshot(uint32_t pid, debugger::Debugger& debugger,
                                                       tracking::Tracker& tracker,
                                                       const runtimes::RuntimeKinds& kinds,
                                                       const std::function<void()>& when_scanned);

}  // namespace sonde::engines::suspend
