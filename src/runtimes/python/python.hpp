#pragma once

#include "runtimes/mode.hpp"
#include "runtimes/runtime.hpp"

namespace sonde::runtimes::python {

/// CPython. The mode must not be Mode::kOff.
RuntimeKind runtime_kind(Mode mode);

}  // namespace sonde::runtimes::python
