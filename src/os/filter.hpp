#pragma once

#include <functional>

namespace sonde {

/// Whether `probe` returns true. Under a seccomp filter it runs in a child, since the filter may
/// kill whoever makes a system call that it forbids.
bool survives_filter(const std::function<bool()>& probe);

}  // namespace sonde
