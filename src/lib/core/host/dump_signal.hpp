#pragma once

#include "base/error.hpp"

/// The signal on which the library writes a file.
namespace sonde::lib {

/// Parses a name such as "USR2", "SIGUSR2", "RTMIN+3" or "12".
Result<int> parse_signal(std::string_view name);
/// Fails for a signal that cannot be caught, that faults raise, or that the system sends by itself.
Result<> check_dump_signal(int signal);
/// Installs our handler, and fails if the program has its own. Ours is never removed, so that a
/// late signal cannot kill the process.
Result<> listen_for_dumps(int signal);
/// Whether the signal has come since the last call.
bool take_dump_request() noexcept;

}  // namespace sonde::lib
