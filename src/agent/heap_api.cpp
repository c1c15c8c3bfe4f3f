// The calls of sonde.h for custom allocators.
#include "engines/heap/sampler.hpp"
#include "sonde/sonde.h"

using namespace sonde::engines::heap;

void sonde_heap_allocated(const void* block, size_t size) {
    count(Kind::kPool, block, size, SONDE_CALLER);
}

void sonde_heap_freed(const void* block) {
    if (may_be_sampled(Kind::kPool, block)) release(Kind::kPool, block);
}

void sonde_heap_freed_range(const void* start, size_t size) {
    release_range(Kind::kPool, start, size);
}

void sonde_heap_begin_ignoring() { Ignoring::begin(); }
void sonde_heap_end_ignoring() { Ignoring::end(); }
