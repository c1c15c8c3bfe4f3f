#pragma once

#include <linux/perf_event.h>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace sonde::perf {

// What older kernel headers lack.
constexpr uint64_t kFormatLost = 1U << 4;
constexpr uint64_t kTimes = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
constexpr uint64_t kBranchCounters = 1U << 19;
constexpr uint32_t kRecordDeferredCallchain = 22;

constexpr size_t kWord = sizeof(uint64_t);

/// Of a word for each bit.
constexpr size_t size_of_fields(uint64_t bits) noexcept {
    return static_cast<size_t>(std::popcount(bits)) * kWord;
}

/// Whether it is one of the hardware events that the kernel has its own numbers for. The upper half
/// of their config can hold the type of a PMU.
constexpr bool is_generic(const perf_event_attr& attributes) {
    return attributes.type == PERF_TYPE_HARDWARE || attributes.type == PERF_TYPE_HW_CACHE;
}
constexpr unsigned kPmuTypeShift = 32;

}  // namespace sonde::perf
