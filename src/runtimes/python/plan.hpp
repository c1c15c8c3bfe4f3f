#pragma once

#include "runtimes/capture_plan.hpp"
#include "runtimes/python/layout.hpp"

namespace sonde::runtimes::python {

/// Its result is the thread's state. It copies each code object's names and lines with the first
/// sample that has it, so they are known even if the code is freed or the process ends at once.
/// `runtime` is the address of _PyRuntime.
CapturePlan make_plan(const Layout& layout, Address runtime);

}  // namespace sonde::runtimes::python
