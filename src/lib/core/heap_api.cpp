// The calls of sonde.h for custom allocators. Under `sonde record --heap` the stub gets them too.
#include "heap/sampler.hpp"
#include "in_process/signals/stub_link.hpp"
#include "sonde/sonde.h"

using namespace sonde::heap;
using Pools = sonde::in_process::StubLink::Pools;

template <class... Arguments>
static void tell_stub(void (*Pools::*call)(Arguments...), Arguments... arguments) {
    const sonde::in_process::StubLink* stub = sonde::in_process::stub_link();
    if (stub != nullptr && stub->pools->*call != nullptr) (stub->pools->*call)(arguments...);
}

void sonde_heap_allocated(const void* block, size_t size) {
    const void* caller = SONDE_CALLER;
    tell_stub(&Pools::allocated, block, size, caller);
    count(Kind::kPool, block, size, caller);
}

void sonde_heap_freed(const void* block) {
    tell_stub(&Pools::freed, block);
    if (may_be_sampled(Kind::kPool, block)) release(Kind::kPool, block);
}

void sonde_heap_freed_range(const void* start, size_t size) {
    tell_stub(&Pools::freed_range, start, size);
    release_range(Kind::kPool, start, size);
}

void sonde_heap_begin_ignoring() {
    tell_stub(&Pools::begin_ignoring);
    Ignoring::begin();
}

void sonde_heap_end_ignoring() {
    tell_stub(&Pools::end_ignoring);
    Ignoring::end();
}
