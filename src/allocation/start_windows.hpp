#pragma once

namespace sonde::agent {

/// As `start_from_environment`, unless another copy of the library in this process has done so.
void start_once() noexcept;

}  // namespace sonde::agent
