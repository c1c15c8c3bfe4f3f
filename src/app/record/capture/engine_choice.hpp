#pragma once

#include "app/launch/command.hpp"
#include "app/record/capture/capture.hpp"
#include "app/record/options.hpp"
#include "base/feedback.hpp"
#include "debugger/debugger.hpp"

namespace sonde::record {

struct Choice {
    /// If one is to be run. It waits to be released.
    std::unique_ptr<launch::Command> command;
    std::unique_ptr<Capture> capture;
};

/// Sets up the engine that was asked for, or the first that works, and says why if that is not the
/// first choice.
Result<Choice> choose_engine(const Options& options, Feedback& feedback);

/// For `check_options` on the other systems. The first also turns Ruby's frames off.
Result<> refuse_linux_options(Options& options);
Result<> refuse_windows_options(const Options& options);

// These depend on the system.
std::span<const Engine> system_engines();
/// Those that kAuto tries for this recording, in order.
std::vector<Engine> automatic_engines(const Options& options);
/// The one that samples the CPU beside the heap.
Engine heap_engine();
/// Refuses what this system lacks, and settles what follows from the rest. The error's cause is
/// kInvalid for a misuse.
Result<> check_options(Options& options);
/// The way of stopping threads that does the least harm here.
Result<std::unique_ptr<debugger::Debugger>> create_gentle_debugger();
Result<Choice> prepare_engine(Engine engine, const Options& options, Feedback& feedback);

}  // namespace sonde::record
