#pragma once

namespace sonde::preload {

/// Whether the caller is a signal handler that has interrupted malloc, free or one of their kind.
bool has_interrupted_allocator() noexcept;

}  // namespace sonde::preload
