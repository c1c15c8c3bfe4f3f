#pragma once

#include "base/error.hpp"

/// The signal on which the library writes a file.
namespace sonde::lib {

/// Such as "USR2", "SIGUSR2", "RTMIN+3" or "12".
Result<int> parse_signal(std::string_view name);
/// Fails for a signal that cannot be caught, that faults raise, or that the system sends by itself.
Result<> check_dump_signal(int signal);
/// Fails if the program has a handler there. Ours stays for good, lest a late signal kill.
Result<> listen_for_dumps(int signal);
/// Whether it has come since the last call.
bool take_dump_request() noexcept;

}  // namespace sonde::lib
