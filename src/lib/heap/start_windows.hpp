#pragma once

namespace sonde::lib {

/// As `start_from_environment`, unless another copy of the library in this process has done so.
void start_once() noexcept;

}  // namespace sonde::lib
