// libsonde-heap.a: the linker's --wrap sends the program's calls here.
#include <sys/auxv.h>

#include <cerrno>

#include "lib/core/environment.hpp"
#include "lib/core/heap.hpp"
#include "lib/heap/functions.hpp"

namespace sonde::allocation {

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define SONDE_DECLARE_NEXT(name, ...) \
    std::type_identity_t<__VA_ARGS__> next_##name asm("__real_" #name);
SONDE_ALLOCATION_FUNCTIONS(SONDE_DECLARE_NEXT)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
// Some allocators lack these, and asking for one would bring glibc's malloc into the link too.
asm(".weak __real_pvalloc, __real_valloc, __real_memalign");

namespace {

/// Nothing tells the allocator's code from the rest here. glibc's does not call mmap by that name.
bool is_allocator_code(const void* /*address*/) noexcept { return false; }

[[gnu::constructor(103)]] void begin() {
    int saved = errno;
    lib::start_from_environment();
    errno = saved;
}

}  // namespace
}  // namespace sonde::allocation

#define SONDE_PREFIX "__wrap_"
#define SONDE_NEXT(name) next_##name
#include "lib/core/host/allocator_check.hpp"
#include "lib/heap/interposers.hpp"

const char* sonde::lib::check_allocator() noexcept {
    if (::getauxval(AT_BASE) == 0) return nullptr;
    return "libsonde-heap.a misses what shared libraries allocate and free. Link with -static, or "
           "with libsonde-heap.so";
}
