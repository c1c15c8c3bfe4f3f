#pragma once

#include <functional>

#include "base/stream.hpp"

namespace sonde {

/// Calls `take` with each line, without its LF, CRLF or CR, and the first without a byte-order
/// mark. It fails at a line of over `longest` bytes. Errors name the line.
Result<> read_lines(Input& input, size_t longest,
                    const std::function<Result<>(std::string_view)>& take);

}  // namespace sonde
