#pragma once

#include <functional>

#include "base/units.hpp"

/// Which of the process's memory is the library's, on Linux. It must not count against the host's
/// limit on locked memory.
namespace sonde::in_process {

/// For `map_zeros` and `unmap`. If the list is full, the mapping is treated as the host's.
/// Signal-safe.
void note_own_mapping(const void* start, size_t size) noexcept;
void forget_own_mapping(const void* start, size_t size) noexcept;

/// Visits the start and the end of each.
void for_each_own_mapping(const std::function<void(Address, Address)>& visit);
/// Unlocks each later mapping of the library's, for a host that has called mlockall with
/// MCL_FUTURE.
void unlock_future_own_mappings() noexcept;

}  // namespace sonde::in_process
