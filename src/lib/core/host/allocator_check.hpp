#pragma once

namespace sonde::lib {

/// Why the program's allocations do not reach us, as a literal; null if they do. Only libsonde-heap
/// defines it.
[[gnu::weak]] const char* check_allocator() noexcept;

}  // namespace sonde::lib
