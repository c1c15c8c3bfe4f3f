#pragma once

#include <string_view>

namespace sonde::stub {

/// Takes the stub's variables, which are these consecutive strings, out of /proc/self/environ. That
/// is possible if they end the environment, and the kernel supports checkpoints. The process must
/// have only one thread, and no seccomp filter.
void hide_from_proc(std::string_view strings) noexcept;

}  // namespace sonde::stub
