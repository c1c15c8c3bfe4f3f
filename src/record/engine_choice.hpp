#pragma once

#include "base/feedback.hpp"
#include "record/capture.hpp"
#include "record/command.hpp"
#include "record/options.hpp"

namespace sonde::record {

struct Choice {
    /// If one is to be run. It waits to be released.
    std::unique_ptr<Command> command;
    std::unique_ptr<Capture> capture;
};

/// Sets up the engine that was asked for, or the first that works, and says why if that is not
/// perf.
Result<Choice> choose_engine(const Options& options, Feedback& feedback);

}  // namespace sonde::record
