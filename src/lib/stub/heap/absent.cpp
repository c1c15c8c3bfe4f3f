#include "lib/stub/heap/heap.hpp"

namespace sonde::stub {

uint32_t examine_allocator() noexcept { return 0; }
void start_heap() noexcept {}
void reset_heap_after_fork() noexcept {}
uint64_t flush_heap() noexcept { return 0; }
void pause_heap(bool /*is_paused*/) noexcept {}
const in_process::StubLink::Pools kPools{};

}  // namespace sonde::stub
