#pragma once

#include <cstdint>

// SONDE_THREAD_LOCAL declares a variable that each thread has its own of, and `mine` reaches it.
// Neither ever allocates or locks, so they serve in a signal handler and inside an allocator.
#if defined(__MINGW32__)

// MinGW emulates thread_local with malloc and locks. These use the loader's native TLS blocks
// instead.
#define SONDE_THREAD_LOCAL constinit __attribute__((section(".tls$S")))

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" uint32_t _tls_index;
extern "C" char _tls_start;
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace sonde::in_process {

template <class T>
inline T& mine(T& pattern) noexcept {
    char** blocks = nullptr;
    asm("movq %%gs:0x58, %0" : "=r"(blocks));
    auto offset = reinterpret_cast<uintptr_t>(&pattern) - reinterpret_cast<uintptr_t>(&_tls_start);
    // The compiler must not take the result for a pointer to the pattern.
    asm("" : "+r"(offset));
    return *reinterpret_cast<T*>(blocks[_tls_index] + offset);
}

}  // namespace sonde::in_process

#elif defined(__APPLE__)

#define SONDE_THREAD_LOCAL constinit __attribute__((section("__DATA,__sonde_tls")))

extern char patterns_start asm("section$start$__DATA$__sonde_tls");

namespace sonde::in_process {

/// The calling thread's copy of that section.
char* own_variables() noexcept;

template <class T>
inline T& mine(T& pattern) noexcept {
    auto offset =
        reinterpret_cast<uintptr_t>(&pattern) - reinterpret_cast<uintptr_t>(&patterns_start);
    // The compiler must not take the result for a pointer to the pattern.
    asm("" : "+r"(offset));
    return *reinterpret_cast<T*>(own_variables() + offset);
}

}  // namespace sonde::in_process

#else

#if defined(__GNUC__)
// The dynamic model may allocate on a thread's first access.
#define SONDE_THREAD_LOCAL constinit thread_local __attribute__((tls_model("initial-exec")))
#else
#define SONDE_THREAD_LOCAL constinit thread_local
#endif

namespace sonde::in_process {

template <class T>
[[gnu::always_inline]] inline T& mine(T& variable) noexcept {
    return variable;
}

}  // namespace sonde::in_process

#endif
