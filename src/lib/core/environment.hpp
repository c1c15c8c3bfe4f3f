#pragma once

#include "lib/core/settings.hpp"

/// The library, started from the environment.
namespace sonde::lib {

/// The settings in the SONDE_ variables among `variables`, which are NAME=VALUE. Nothing without
/// SONDE_OUTPUT. A name that is nearly one of ours is an error.
Result<std::optional<Settings>> read_environment(std::span<const std::string_view> variables);

/// Starts the profiler from a library constructor. Prints one line if it cannot start, or cannot
/// see the heap.
void start_from_environment() noexcept;
/// Whether `start_from_environment` has found SONDE_OUTPUT, which new programs inherit.
bool is_started_by_environment() noexcept;

}  // namespace sonde::lib
