#pragma once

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

}  // namespace sonde::perf
