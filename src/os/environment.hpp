#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

/// Empty if it is not set, and in a program that is setuid or has capabilities from its file.
std::string environment_variable(const char* name);
/// Lifts that exception, for the command: whoever runs it chooses its options too. Not on Windows.
void trust_environment();
/// Each is NAME=VALUE.
std::vector<std::string> environment_variables();

/// Signal-safe.
uint32_t own_process_id() noexcept;
/// The path of the program that this process runs.
std::string own_program();

std::string host_name();
/// Counts only the CPUs that are online.
uint32_t cpu_count();

}  // namespace sonde
