#include <sys/syscall.h>
#include <unwind.h>

#include <algorithm>
#include <csignal>

#include "in_process/signals/system_call.hpp"
#include "lib/interposers/fork_in_handler.hpp"

// The entry points of libc's own allocator, which is the only one that fork locks. They are weak,
// so that they do not bring it into a static program that has another.
// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" {
[[gnu::weak]] void* __libc_malloc(size_t size);
[[gnu::weak]] void* __libc_calloc(size_t count, size_t size);
[[gnu::weak]] void* __libc_realloc(void* block, size_t size);
[[gnu::weak]] void* __libc_memalign(size_t alignment, size_t size);
[[gnu::weak]] void __libc_free(void* block);
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace sonde::interposers {
namespace {

struct Search {
    int frames_left = 48;
    bool is_past_handler = false;
    bool has_found = false;
};

_Unwind_Reason_Code examine_frame(_Unwind_Context* frame, void* argument) {
    auto& search = *static_cast<Search*>(argument);
    int was_interrupted = 0;
    _Unwind_GetIPInfo(frame, &was_interrupted);
    search.is_past_handler |= was_interrupted != 0;
    const std::array entries{
        reinterpret_cast<uintptr_t>(__libc_malloc), reinterpret_cast<uintptr_t>(__libc_calloc),
        reinterpret_cast<uintptr_t>(__libc_realloc), reinterpret_cast<uintptr_t>(__libc_memalign),
        reinterpret_cast<uintptr_t>(__libc_free)};
    uintptr_t function = _Unwind_GetRegionStart(frame);
    search.has_found =
        search.is_past_handler && function != 0 && std::ranges::count(entries, function) != 0;
    return search.has_found || --search.frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
}

}  // namespace

void prepare_unwinder() noexcept {
    Search search;
    _Unwind_Backtrace(examine_frame, &search);
}

bool has_interrupted_allocator() noexcept {
    // A handler has its own signal blocked, so most forks need no more than this.
    uint64_t mask = 0;
    in_process::system_call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
    Search search;
    if (mask != 0) _Unwind_Backtrace(examine_frame, &search);
    return search.has_found;
}

}  // namespace sonde::interposers
