#pragma once

#include "app/record/options.hpp"
#include "debugger/debugger.hpp"
#include "engines/engine.hpp"

/// The engines that the command has on this system.
namespace sonde::record {

std::span<const engines::EngineKind> engine_kinds();

/// Refuses options that this system lacks, and settles what follows from the rest. The error's
/// cause is kInvalid for a misuse.
Result<> check_options(Options& options);

/// The way of stopping threads that does the least harm here.
Result<std::unique_ptr<debugger::Debugger>> create_harmless_debugger();

}  // namespace sonde::record
