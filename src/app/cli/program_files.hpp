#pragma once

#include <span>

#include "base/error.hpp"

namespace sonde::cli {

/// Fails if `output` is the program of `command` or of one of `pids`, a script that it runs, or a
/// file that a standard stream of such a process is redirected to.
Result<> check_spares_program(const std::string& output, std::span<const std::string> command,
                              std::span<const uint32_t> pids);

}  // namespace sonde::cli
