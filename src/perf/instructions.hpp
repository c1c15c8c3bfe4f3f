#pragma once

#include <linux/perf_event.h>

#include <cstdint>

/// What differs between CPUs in reading a counter from user space.
namespace sonde::perf {

/// Where the kernel gives it only to events that ask.
void ask_for_user_access(perf_event_attr& attributes);
/// Faults unless the control page says that it may be used.
uint64_t counter_now(uint32_t number);
uint64_t clock_now();

}  // namespace sonde::perf
