#pragma once

#include <cstdint>
#include <string_view>

/// The standard streams, as far as they depend on the system.
namespace sonde::cli {

enum class Stream : uint8_t { kOut = 1, kError = 2 };

bool is_terminal(Stream stream);
/// Whether it is a terminal that takes colours and moves of the cursor.
bool takes_escapes(Stream stream);
/// 0 if that is not known.
unsigned width_of(Stream stream);
/// There is nowhere left to report a failure to.
void print_error(std::string_view text);

}  // namespace sonde::cli
