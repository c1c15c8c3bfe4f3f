#pragma once

#include "heap/engine.hpp"
#include "lib/core/settings.hpp"

/// Heap profiling through starts, stops and forks.
namespace sonde::lib {

/// Whether this is libsonde-heap.
bool has_allocation_functions() noexcept;
/// Sees to it that the program's allocations reach us, or returns why they do not, as a literal.
const char* intercept_allocations();
/// Empty unless the heap is to be sampled, and allocations will be missed.
std::string heap_warning(const Settings& settings);

// There must be no worker during these.
/// Sampling does not start yet.
Result<> prepare_heap(const Settings& settings);
void discard_heap() noexcept;
void reset_heap_after_fork() noexcept;

/// Has the host's threads sample as `settings` say, or not at all if that is null or paused.
void sample_heap(const Settings* settings) noexcept;

/// The heap profile's state, for the worker. It survives a session that is only restarted.
heap::Accounts& heap_accounts(const Settings& settings);

/// Empty unless the process has far more memory of its own than the samples have ever shown.
std::string unseen_memory_warning(const Settings& settings);

}  // namespace sonde::lib
