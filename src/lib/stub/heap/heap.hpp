#pragma once

#include "in_process/signals/stub_link.hpp"

/// The heap profiling of libsonde-stub-heap. In libsonde-stub, these functions do nothing.
namespace sonde::stub {

/// Returns the flags of a StartRecord that tell of the allocator.
uint32_t examine_allocator() noexcept;
void start_heap() noexcept;
void reset_heap_after_fork() noexcept;
/// Reports the changes that were queued for lack of buffer space. Returns how many changes and
/// samples remain unreported.
uint64_t flush_heap() noexcept;
void pause_heap(bool is_paused) noexcept;
extern const in_process::StubLink::Pools kPools;

}  // namespace sonde::stub
