#pragma once

#include "base/error.hpp"

namespace sonde {

/// Up to 256 bytes that nobody can guess, in hexadecimal.
Result<std::string> random_name(size_t bytes);

}  // namespace sonde
