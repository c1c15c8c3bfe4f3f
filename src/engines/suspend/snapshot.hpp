#pragma once

#include <functional>

#include "engines/suspend/debugger.hpp"
#include "ruby/options.hpp"
#include "trace/tracker.hpp"

namespace sonde::engines::suspend {

/// Gives each thread of `pid` one sample. Only those that run, or whose walk needs it, are stopped.
/// `when_scanned` is called before, once the tracker knows the mappings. Returns the state that
/// each thread was found in, by its tid.
HashMap<uint32_t, trace::TaskStatus::State> take_snapshot(
    uint32_t pid, Debugger& debugger, trace::Tracker& tracker, ruby::Options ruby,
    const std::function<void()>& when_scanned);

}  // namespace sonde::engines::suspend
