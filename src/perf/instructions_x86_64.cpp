#include "perf/instructions.hpp"

namespace sonde::perf {

void ask_for_user_access(perf_event_attr& /*attributes*/) {}
uint64_t counter_now(uint32_t number) { return __builtin_ia32_rdpmc(static_cast<int>(number)); }
uint64_t clock_now() { return __builtin_ia32_rdtsc(); }

}  // namespace sonde::perf
