#pragma once

#include <sys/types.h>

#include <cstddef>
#include <new>

/// The functions that libsonde-heap interposes on. The build reads their names from here.
namespace sonde::allocation {

using Alignment = std::align_val_t;
using NoThrow = const std::nothrow_t&;

// Each is a symbol and its type. The C++ ones are the forms of new, new[], delete and delete[].
// clang-format off
#define SONDE_C_FUNCTIONS(X) \
    X(malloc, void*(size_t)) \
    X(free, void(void*)) \
    X(calloc, void*(size_t, size_t)) \
    X(realloc, void*(void*, size_t)) \
    X(reallocarray, void*(void*, size_t, size_t)) \
    X(memalign, void*(size_t, size_t)) \
    X(aligned_alloc, void*(size_t, size_t)) \
    X(posix_memalign, int(void**, size_t, size_t)) \
    X(valloc, void*(size_t)) \
    X(pvalloc, void*(size_t)) \
    X(strdup, char*(const char*)) \
    X(strndup, char*(const char*, size_t)) \
    X(mmap, void*(void*, size_t, int, int, int, off_t)) \
    X(mmap64, void*(void*, size_t, int, int, int, off_t)) \
    X(munmap, int(void*, size_t)) \
    X(mremap, void*(void*, size_t, size_t, int, ...))
#define SONDE_NEW_FUNCTIONS(X) \
    X(_Znwm, void*(size_t)) \
    X(_Znam, void*(size_t)) \
    X(_ZnwmRKSt9nothrow_t, void*(size_t, NoThrow)) \
    X(_ZnamRKSt9nothrow_t, void*(size_t, NoThrow)) \
    X(_ZnwmSt11align_val_t, void*(size_t, Alignment)) \
    X(_ZnamSt11align_val_t, void*(size_t, Alignment)) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, void*(size_t, Alignment, NoThrow)) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, void*(size_t, Alignment, NoThrow))
#define SONDE_DELETE_FUNCTIONS(X) \
    X(_ZdlPv, void(void*)) \
    X(_ZdaPv, void(void*)) \
    X(_ZdlPvm, void(void*, size_t)) \
    X(_ZdaPvm, void(void*, size_t)) \
    X(_ZdlPvRKSt9nothrow_t, void(void*, NoThrow)) \
    X(_ZdaPvRKSt9nothrow_t, void(void*, NoThrow)) \
    X(_ZdlPvSt11align_val_t, void(void*, Alignment)) \
    X(_ZdaPvSt11align_val_t, void(void*, Alignment)) \
    X(_ZdlPvmSt11align_val_t, void(void*, size_t, Alignment)) \
    X(_ZdaPvmSt11align_val_t, void(void*, size_t, Alignment)) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, void(void*, Alignment, NoThrow)) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, void(void*, Alignment, NoThrow))
#define SONDE_ALLOCATION_FUNCTIONS(X) \
    SONDE_C_FUNCTIONS(X) SONDE_NEW_FUNCTIONS(X) SONDE_DELETE_FUNCTIONS(X)
// clang-format on

}  // namespace sonde::allocation
