#pragma once

namespace sonde::interposers {

/// Whether the caller is a signal handler that has interrupted malloc, free or one of their kind.
bool has_interrupted_allocator() noexcept;
/// For a static program, whose unwinder allocates the first time that it runs.
void prepare_unwinder() noexcept;

}  // namespace sonde::interposers
