#pragma once

#include "agent/settings.hpp"

/// libsonde-preload.so: the library, started from the environment.
namespace sonde::preload {

/// The settings in the SONDE_ variables among `variables`, which are NAME=VALUE. Nothing without
/// SONDE_OUTPUT. A name that is nearly one of ours is an error.
Result<std::optional<agent::Settings>> read_environment(
    std::span<const std::string_view> variables);

}  // namespace sonde::preload
