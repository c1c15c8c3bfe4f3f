// Defines the functions of functions.hpp. One file includes it, after it has defined:
//   SONDE_PREFIX       what the symbols begin with
//   SONDE_NEXT(name)   the function that each stands in front of
//   is_allocator_code  whether a return address lies in the allocator
//
// No frame here has anything to clean up: the host's exceptions pass through with the host's
// unwinder, which our own copy of the C++ runtime could not work with.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstring>

#include "heap/sampler.hpp"
#include "lib/core/host/leak_checker.hpp"
#include "lib/heap/functions.hpp"

// NOLINTBEGIN(*-macro-parentheses, *-definitions-in-headers, *-identifier-naming)
namespace sonde::allocation {

using heap::Kind;

#define SONDE_DECLARE_ENTRY(name, ...)                                                 \
    [[gnu::visibility("default")]] std::type_identity_t<__VA_ARGS__> entry_##name asm( \
        SONDE_PREFIX #name);
SONDE_ALLOCATION_FUNCTIONS(SONDE_DECLARE_ENTRY)

/// A leak checker judges a block by who called the allocator, so no frame of ours may be between.
#define SONDE_STAND_ASIDE(name, ...)          \
    if (lib::has_leak_checker()) [[unlikely]] \
    return SONDE_NEXT(name)(__VA_ARGS__)

/// Counts what `allocate` returns, unless that has come through another of these functions, as when
/// new calls malloc.
template <class Allocate>
[[gnu::always_inline]] inline auto counted(size_t size, const void* caller, Allocate allocate) {
    heap::Meter before = heap::meter;
    auto* block = allocate();
    if (heap::meter == before) heap::count(Kind::kMalloc, block, size, caller);
    return block;
}

[[gnu::noinline, gnu::cold]] static void* allocate_slowly(size_t size, const void* caller) {
    SONDE_STAND_ASIDE(malloc, size);
    return counted(size, caller, [&] { return SONDE_NEXT(malloc)(size); });
}

[[gnu::hot]] void* entry_malloc(size_t size) {
    // An allocation that is not sampled needs no work afterwards, even if it fails.
    if (heap::count_quickly(size)) return SONDE_NEXT(malloc)(size);
    return allocate_slowly(size, SONDE_CALLER);
}

template <class... Rest>
[[gnu::noinline]] static void free_slowly(void* block, std::type_identity_t<Rest>... rest,
                                          void (*next)(void*, Rest...)) {
    heap::release(Kind::kMalloc, block);
    next(block, rest...);
}

template <class... Rest>
[[gnu::always_inline]] inline void free_by(void (*next)(void*, Rest...), void* block,
                                           std::type_identity_t<Rest>... rest) {
    if (heap::may_be_sampled(Kind::kMalloc, block)) [[unlikely]]
        return free_slowly<Rest...>(block, rest..., next);
    next(block, rest...);
}

[[gnu::hot]] void entry_free(void* block) { free_by(SONDE_NEXT(free), block); }

[[gnu::always_inline]] inline void* reallocate(void* old, size_t size, const void* caller) {
    bool may_be_sampled = heap::may_be_sampled(Kind::kMalloc, old);
    uint64_t newest = may_be_sampled ? heap::registry.newest() : 0;
    return counted(size, caller, [&] {
        void* block = SONDE_NEXT(realloc)(old, size);
        // A failure leaves the old block as it was, but the size 0 frees it.
        if (may_be_sampled && (block != nullptr || size == 0))
            heap::release(Kind::kMalloc, old, newest);
        return block;
    });
}

void* entry_realloc(void* old, size_t size) {
    SONDE_STAND_ASIDE(realloc, old, size);
    return reallocate(old, size, SONDE_CALLER);
}

void* entry_reallocarray(void* old, size_t count, size_t each) {
    SONDE_STAND_ASIDE(reallocarray, old, count, each);
    size_t size = 0;
    if (!__builtin_mul_overflow(count, each, &size)) return reallocate(old, size, SONDE_CALLER);
    errno = ENOMEM;
    return nullptr;
}

int entry_posix_memalign(void** result, size_t alignment, size_t size) {
    SONDE_STAND_ASIDE(posix_memalign, result, alignment, size);
    int code = 0;
    counted(size, SONDE_CALLER, [&] {
        code = SONDE_NEXT(posix_memalign)(result, alignment, size);
        return code == 0 ? *result : nullptr;
    });
    return code;
}

#define SONDE_COUNTED(name, parameters, bytes, ...)                                         \
    auto entry_##name parameters->decltype(SONDE_NEXT(name)(__VA_ARGS__)) {                 \
        SONDE_STAND_ASIDE(name, __VA_ARGS__);                                               \
        return counted(bytes, SONDE_CALLER, [&] { return SONDE_NEXT(name)(__VA_ARGS__); }); \
    }
SONDE_COUNTED(calloc, (size_t count, size_t each), count* each, count, each)
SONDE_COUNTED(memalign, (size_t alignment, size_t size), size, alignment, size)
SONDE_COUNTED(aligned_alloc, (size_t alignment, size_t size), size, alignment, size)
SONDE_COUNTED(valloc, (size_t size), size, size)
SONDE_COUNTED(pvalloc, (size_t size), size, size)
// mimalloc has its own, which never call malloc.
SONDE_COUNTED(strdup, (const char* text), std::strlen(text) + 1, text)
SONDE_COUNTED(strndup, (const char* text, size_t most), ::strnlen(text, most) + 1, text, most)

#define SONDE_NEW(form, parameters, ...)                      \
    SONDE_COUNTED(_Znwm##form, parameters, size, __VA_ARGS__) \
    SONDE_COUNTED(_Znam##form, parameters, size, __VA_ARGS__)
SONDE_NEW(, (size_t size), size)
SONDE_NEW(RKSt9nothrow_t, (size_t size, NoThrow tag), size, tag)
SONDE_NEW(St11align_val_t, (size_t size, Alignment alignment), size, alignment)
SONDE_NEW(St11align_val_tRKSt9nothrow_t, (size_t size, Alignment alignment, NoThrow tag), size,
          alignment, tag)

#define SONDE_DELETE(form, parameters, ...)                                                \
    void entry__ZdlPv##form parameters { free_by(SONDE_NEXT(_ZdlPv##form), __VA_ARGS__); } \
    void entry__ZdaPv##form parameters { free_by(SONDE_NEXT(_ZdaPv##form), __VA_ARGS__); }
SONDE_DELETE(, (void* block), block)
SONDE_DELETE(m, (void* block, size_t size), block, size)
SONDE_DELETE(RKSt9nothrow_t, (void* block, NoThrow tag), block, tag)
SONDE_DELETE(St11align_val_t, (void* block, Alignment alignment), block, alignment)
SONDE_DELETE(mSt11align_val_t, (void* block, size_t size, Alignment alignment), block, size,
             alignment)
SONDE_DELETE(St11align_val_tRKSt9nothrow_t, (void* block, Alignment alignment, NoThrow tag), block,
             alignment, tag)

static size_t whole_pages(size_t size) {
    auto page = static_cast<size_t>(::getpagesize());
    return (size + page - 1) / page * page;
}

/// A mapping that cannot be touched is only a reservation.
static void* note_mapping(void* start, size_t size, int protection, int flags, const void* caller) {
    if (start == MAP_FAILED) return start;
    if ((flags & MAP_FIXED) != 0) heap::release_range(Kind::kMapping, start, whole_pages(size));
    if (heap::counts_mappings() && (flags & MAP_ANONYMOUS) != 0 && protection != PROT_NONE &&
        !is_allocator_code(caller))
        heap::record_mapping(start, whole_pages(size), caller);
    return start;
}

#define SONDE_MAP(name)                                                                          \
    void* entry_##name(void* hint, size_t size, int protection, int flags, int file, off_t at) { \
        return note_mapping(SONDE_NEXT(name)(hint, size, protection, flags, file, at), size,     \
                            protection, flags, SONDE_CALLER);                                    \
    }
SONDE_MAP(mmap)
SONDE_MAP(mmap64)

int entry_munmap(void* start, size_t size) {
    uint64_t newest = heap::registry.newest();
    int result = SONDE_NEXT(munmap)(start, size);
    if (result == 0) heap::release_range(Kind::kMapping, start, whole_pages(size), newest);
    return result;
}

/// The new mapping counts if the old one did.
void* entry_mremap(void* old, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void* wanted = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
    va_end(rest);
    uint64_t newest = heap::registry.newest();
    void* start = SONDE_NEXT(mremap)(old, old_size, size, flags, wanted);
    if (start == MAP_FAILED) return start;
    bool was_counted = heap::release_range(Kind::kMapping, old, whole_pages(old_size), newest);
    if (wanted != nullptr) heap::release_range(Kind::kMapping, start, whole_pages(size));
    if (was_counted) heap::record_mapping(start, whole_pages(size), SONDE_CALLER);
    return start;
}

}  // namespace sonde::allocation
// NOLINTEND(*-macro-parentheses, *-definitions-in-headers, *-identifier-naming)
