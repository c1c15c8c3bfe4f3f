#pragma once

#include "in_process/signals/stub_link.hpp"

/// What libsonde-stub-heap has more than libsonde-stub, in which these do nothing.
namespace sonde::stub {

/// Returns the flags of a StartRecord that tell of the allocator.
uint32_t examine_allocator() noexcept;
void start_heap() noexcept;
void reset_heap_after_fork() noexcept;
/// Reports the changes for which there was no space at the time. Returns how many still have none.
uint64_t flush_heap() noexcept;
void pause_heap(bool is_paused) noexcept;
extern const in_process::StubLink::Pools kPools;

}  // namespace sonde::stub
