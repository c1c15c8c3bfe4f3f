#pragma once

#include <cstdint>
#include <optional>
#include <string>

/// Which container a process is in, by the first 12 digits of the id that its runtime gave it.
#include "base/units.hpp"

namespace sonde::os {

constexpr std::string_view kContainerLabel = "container";

/// Empty if it is in none, and nothing if it is gone.
std::optional<std::string> container_of(uint32_t pid);
/// Empty if we are in none, or cannot tell.
std::string own_container();

/// The last id in the text of /proc/PID/cgroup, which is the innermost.
std::string find_container_id(std::string_view text);

/// How long the process's cgroup and those above it have been held back by their quotas of CPU
/// time, summed over the CPUs. 0 where there are no cgroups.
Nanoseconds throttled_time_of(uint32_t pid);

}  // namespace sonde::os
