#pragma once

#include "os/windows.hpp"

namespace sonde::heap {

/// If `module` is a C runtime, stacks begin at its callers from now on, and not inside its malloc.
void notice_runtime(HMODULE module);

}  // namespace sonde::heap
