#include <array>
#include <utility>

#include "perf/instructions.hpp"

namespace sonde::perf {
namespace {

/// The number is part of the instruction. The last is the counter of cycles.
template <uint32_t Number>
uint64_t read_counter() {
    uint64_t value = 0;
    if constexpr (Number == 31) {
        asm volatile("mrs %0, pmccntr_el0" : "=r"(value));
    } else {
        asm volatile("mrs %0, pmevcntr%c1_el0" : "=r"(value) : "i"(Number));
    }
    return value;
}

template <uint32_t... Numbers>
constexpr auto list_readers(std::integer_sequence<uint32_t, Numbers...> /*numbers*/) {
    return std::array{read_counter<Numbers>...};
}

}  // namespace

void ask_for_user_access(perf_event_attr& attributes) {
    // The term `rdpmc` of the CPU's own PMU. It does no harm where kernel.perf_user_access is 0.
    constexpr uint64_t kUserAccess = 2;
    if (attributes.type == PERF_TYPE_HARDWARE || attributes.type == PERF_TYPE_HW_CACHE ||
        attributes.type == PERF_TYPE_RAW)
        attributes.config1 |= kUserAccess;
}

uint64_t counter_now(uint32_t number) {
    static constexpr auto kReaders = list_readers(std::make_integer_sequence<uint32_t, 32>());
    if (number < kReaders.size()) return kReaders[number]();
    uint64_t instructions = 0;
    // PMICNTR_EL0, of Armv9.4.
    asm volatile("mrs %0, s3_3_c9_c4_0" : "=r"(instructions));
    return instructions;
}

uint64_t clock_now() {
    uint64_t ticks = 0;
    asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

}  // namespace sonde::perf
