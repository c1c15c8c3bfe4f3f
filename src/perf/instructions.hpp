#pragma once

#include <cstdint>

/// What differs between CPUs in reading a counter from user space.
namespace sonde::perf {

/// Faults unless the control page says that it may be used.
uint64_t counter_now(uint32_t number);
uint64_t clock_now();

}  // namespace sonde::perf
