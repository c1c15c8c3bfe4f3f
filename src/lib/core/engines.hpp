#pragma once

#include "engines/engine.hpp"

/// The engines that the library has on this system.
namespace sonde::lib {

std::span<const engines::EngineKind> engine_kinds();
/// Fails if the process lacks what all of them need.
Result<> check_engines_usable();

/// For the one thread of a new process.
void reset_engines_after_fork() noexcept;
/// As sonde_register_thread. False if there is no memory.
bool register_thread() noexcept;

}  // namespace sonde::lib
