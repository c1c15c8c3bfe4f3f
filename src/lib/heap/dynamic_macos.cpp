// Calls within the system's allocator do not come here, and operator new is a call of malloc.
#include <malloc/malloc.h>

#include <cstdlib>
#include <cstring>

#include "heap/sampler.hpp"
#include "lib/core/heap.hpp"
#include "lib/core/host/interposing_macos.hpp"

// Compilers call these since macOS 14. Naming one that is absent gives null, which dyld skips.
#pragma clang diagnostic ignored "-Wunguarded-availability-new"

namespace sonde::lib {
namespace {

using heap::Kind;
using Type = malloc_type_id_t;
using Zone = malloc_zone_t*;

template <class Allocate>
[[gnu::always_inline]] inline void* counted(size_t size, const void* caller, Allocate allocate) {
    heap::Meter before = in_process::mine(heap::meter);
    void* block = allocate();
    // A zone of the program's may have called one of these in turn.
    if (in_process::mine(heap::meter) == before) heap::count(Kind::kMalloc, block, size, caller);
    return block;
}

/// `always_frees`: the old block goes even if there is no new one.
template <class Reallocate>
[[gnu::always_inline]] inline void* moved(void* old, size_t size, bool always_frees,
                                          const void* caller, Reallocate reallocate) {
    bool may_be_sampled = heap::may_be_sampled(Kind::kMalloc, old);
    uint64_t newest = may_be_sampled ? heap::registry.newest() : 0;
    return counted(size, caller, [&] {
        void* block = reallocate();
        if (may_be_sampled && (block != nullptr || always_frees))
            heap::release(Kind::kMalloc, old, newest);
        return block;
    });
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SONDE_ALLOCATES(name, parameters, bytes, ...)                           \
    void* our_##name parameters {                                               \
        return counted(bytes, SONDE_CALLER, [&] { return name(__VA_ARGS__); }); \
    }                                                                           \
    SONDE_INTERPOSE(our_##name, name)
#define SONDE_MOVES(name, always_frees, parameters, ...)                                        \
    void* our_##name parameters {                                                               \
        return moved(old, size, always_frees, SONDE_CALLER, [&] { return name(__VA_ARGS__); }); \
    }                                                                                           \
    SONDE_INTERPOSE(our_##name, name)
#define SONDE_FREES(name, parameters, ...)                                                   \
    void our_##name parameters {                                                             \
        if (heap::may_be_sampled(Kind::kMalloc, block)) heap::release(Kind::kMalloc, block); \
        name(__VA_ARGS__);                                                                   \
    }                                                                                        \
    SONDE_INTERPOSE(our_##name, name)
#define SONDE_ALIGNS(name, parameters, ...)                                        \
    int our_##name parameters {                                                    \
        int code = 0;                                                              \
        counted(size, SONDE_CALLER,                                                \
                [&] { return (code = name(__VA_ARGS__)) == 0 ? *out : nullptr; }); \
        return code;                                                               \
    }                                                                              \
    SONDE_INTERPOSE(our_##name, name)
// NOLINTEND(bugprone-macro-parentheses)

SONDE_ALLOCATES(malloc, (size_t size), size, size);
SONDE_ALLOCATES(calloc, (size_t count, size_t size), count* size, count, size);
SONDE_ALLOCATES(valloc, (size_t size), size, size);
SONDE_ALLOCATES(aligned_alloc, (size_t unit, size_t size), size, unit, size);
SONDE_ALIGNS(posix_memalign, (void** out, size_t unit, size_t size), out, unit, size);
SONDE_MOVES(realloc, false, (void* old, size_t size), old, size);
SONDE_MOVES(reallocf, true, (void* old, size_t size), old, size);
SONDE_FREES(free, (void* block), block);

SONDE_ALLOCATES(malloc_zone_malloc, (Zone zone, size_t size), size, zone, size);
SONDE_ALLOCATES(malloc_zone_calloc, (Zone zone, size_t count, size_t size), count* size, zone,
                count, size);
SONDE_ALLOCATES(malloc_zone_valloc, (Zone zone, size_t size), size, zone, size);
SONDE_ALLOCATES(malloc_zone_memalign, (Zone zone, size_t unit, size_t size), size, zone, unit,
                size);
SONDE_MOVES(malloc_zone_realloc, false, (Zone zone, void* old, size_t size), zone, old, size);
SONDE_FREES(malloc_zone_free, (Zone zone, void* block), zone, block);

SONDE_ALLOCATES(malloc_type_malloc, (size_t size, Type type), size, size, type);
SONDE_ALLOCATES(malloc_type_calloc, (size_t count, size_t size, Type type), count* size, count,
                size, type);
SONDE_ALLOCATES(malloc_type_valloc, (size_t size, Type type), size, size, type);
SONDE_ALLOCATES(malloc_type_aligned_alloc, (size_t unit, size_t size, Type type), size, unit, size,
                type);
SONDE_ALIGNS(malloc_type_posix_memalign, (void** out, size_t unit, size_t size, Type type), out,
             unit, size, type);
SONDE_MOVES(malloc_type_realloc, false, (void* old, size_t size, Type type), old, size, type);
SONDE_FREES(malloc_type_free, (void* block, Type type), block, type);

SONDE_ALLOCATES(malloc_type_zone_malloc, (Zone zone, size_t size, Type type), size, zone, size,
                type);
SONDE_ALLOCATES(malloc_type_zone_calloc, (Zone zone, size_t count, size_t size, Type type),
                count* size, zone, count, size, type);
SONDE_ALLOCATES(malloc_type_zone_valloc, (Zone zone, size_t size, Type type), size, zone, size,
                type);
SONDE_ALLOCATES(malloc_type_zone_memalign, (Zone zone, size_t unit, size_t size, Type type), size,
                zone, unit, size, type);
SONDE_MOVES(malloc_type_zone_realloc, false, (Zone zone, void* old, size_t size, Type type), zone,
            old, size, type);
SONDE_FREES(malloc_type_zone_free, (Zone zone, void* block, Type type), zone, block, type);

}  // namespace

bool has_allocation_functions() noexcept { return true; }

const char* intercept_allocations() {
    // Another image has to make the call.
    static char* (*volatile copy_text)(const char*) = ::strdup;
    heap::Ignoring own;
    heap::Meter before = in_process::mine(heap::meter);
    char* copy = copy_text("");
    bool has_come = in_process::mine(heap::meter) != before;
    ::free(copy);
    return has_come ? nullptr
                    : "the library was loaded too late. Link it to the program, or insert it";
}

}  // namespace sonde::lib
