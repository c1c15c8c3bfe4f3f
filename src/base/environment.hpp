#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

/// Empty if it is not set.
std::string environment_variable(const char* name);
/// Each is NAME=VALUE.
std::vector<std::string> environment_variables();

/// Signal-safe.
uint32_t own_process_id() noexcept;
/// The path of the program that this process runs.
std::string own_program();

std::string host_name();
/// Those that are online.
uint32_t cpu_count();

}  // namespace sonde
