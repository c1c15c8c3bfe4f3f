#include "in_process/signal_stack.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/units.hpp"
#include "in_process/cpu.hpp"

namespace sonde::in_process {
namespace {

/// The host's own SA_ONSTACK handlers run on it too. Only what they touch becomes resident.
constexpr size_t kSignalStackSize = 256 * kKiB;
/// The largest page.
constexpr size_t kGuardSize = 64 * kKiB;
constexpr size_t kSmallestHostStack = 64 * kKiB;

/// Where a registered thread keeps our stack.
SONDE_STATIC_TLS void** own_stack = nullptr;
/// While `hides_stack`, ours is installed and the host believes that `host_stack` is.
SONDE_STATIC_TLS bool hides_stack = false;
SONDE_STATIC_TLS stack_t host_stack{};

/// Ours, as it was last installed: the thread's usual one, or the large one.
SONDE_STATIC_TLS stack_t installed_stack{};

/// One for the process, since it costs as much address space as a thread's own stack.
constinit std::atomic<bool> may_map_large_stack = true;

void* map_stack(size_t size) noexcept {
    auto* start = static_cast<char*>(map_zeros(kGuardSize + size));
    if (start == nullptr) return nullptr;
    system_call(SYS_mprotect, start, kGuardSize, PROT_NONE);
    return start + kGuardSize;
}

void unmap_stack(const stack_t& stack) noexcept {
    system_call(SYS_munmap, static_cast<char*>(stack.ss_sp) - kGuardSize,
                kGuardSize + stack.ss_size);
}

bool install(void* start, size_t size) noexcept {
    stack_t ours{.ss_sp = start, .ss_size = size};
    if (system_call(SYS_sigaltstack, &ours, nullptr) != 0) return false;
    installed_stack = ours;
    return true;
}

/// False if the host has replaced ours, perhaps past libc.
bool is_ours_in_place() noexcept {
    stack_t present{};
    return hides_stack && system_call(SYS_sigaltstack, nullptr, &present) == 0 &&
           present.ss_sp == installed_stack.ss_sp;
}

/// 0 if it cannot be read.
uint64_t limit_on(int resource) noexcept {
    rlimit limit{};
    system_call(SYS_prlimit64, 0, resource, nullptr, &limit);
    return limit.rlim_cur;
}

bool is_roomy(const stack_t& stack) noexcept {
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size >= kSmallestHostStack;
}

bool stand_in_for(const stack_t& hosts) noexcept {
    if (*own_stack == nullptr) *own_stack = map_stack(kSignalStackSize);
    if (*own_stack == nullptr) return false;
    bool is_large = installed_stack.ss_size > kSignalStackSize;
    if (!(is_large ? install(installed_stack.ss_sp, installed_stack.ss_size)
                   : install(*own_stack, kSignalStackSize)))
        return false;
    host_stack = (hosts.ss_flags & SS_DISABLE) != 0 ? stack_t{.ss_flags = SS_DISABLE} : hosts;
    hides_stack = true;
    return true;
}

/// The call is the host's, so it is made even if a filter forbids it.
int sigaltstack_for_host(const stack_t* wanted, stack_t* previous) noexcept {
    long result = enter_kernel(SYS_sigaltstack, {as_argument(wanted), as_argument(previous)});
    if (result == 0) return 0;
    errno = static_cast<int>(-result);
    return -1;
}

}  // namespace

bool install_signal_stack(void*& stack) noexcept {
    stack_t present{};
    if (system_call(SYS_sigaltstack, nullptr, &present) != 0) return false;
    own_stack = &stack;
    return is_roomy(present) || stand_in_for(present);
}

void remove_signal_stack() noexcept {
    void** stack = std::exchange(own_stack, nullptr);
    if (!std::exchange(hides_stack, false)) return;
    stack_t present{};
    bool is_known = system_call(SYS_sigaltstack, nullptr, &present) == 0;
    if (is_known && present.ss_sp != *stack && present.ss_sp != installed_stack.ss_sp) return;
    // A thread that exits from a handler is still on it, so the next thread needs another.
    stack_t none{.ss_flags = SS_DISABLE};
    if (system_call(SYS_sigaltstack, &none, nullptr) != 0) *stack = nullptr;
}

void enlarge_signal_stack() noexcept {
    if (!may_map_large_stack || host_stack.ss_size != 0 || !is_ours_in_place() ||
        !may_map_large_stack.exchange(false) || limit_on(RLIMIT_AS) != RLIM_INFINITY ||
        limit_on(RLIMIT_DATA) != RLIM_INFINITY)
        return;
    stack_t large{.ss_size = std::clamp<uint64_t>(limit_on(RLIMIT_STACK), kMiB, 64 * kMiB) /
                             kGuardSize * kGuardSize};
    large.ss_sp = map_stack(large.ss_size);
    if (large.ss_sp != nullptr && !install(large.ss_sp, large.ss_size)) unmap_stack(large);
}

void keep_signal_stack_small() noexcept {
    may_map_large_stack = false;
    stack_t large = installed_stack;
    if (own_stack == nullptr || large.ss_size <= kSignalStackSize) return;
    if (!hides_stack) installed_stack = {};
    if (!hides_stack || (is_ours_in_place() && install(*own_stack, kSignalStackSize)))
        unmap_stack(large);
}

int host_sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
    if (own_stack == nullptr) return sigaltstack_for_host(wanted, previous);
    stack_t before{};
    if (sigaltstack_for_host(nullptr, &before) != 0) return -1;
    if (hides_stack && (before.ss_sp == *own_stack || before.ss_sp == installed_stack.ss_sp)) {
        bool is_on = (before.ss_flags & SS_ONSTACK) != 0 && host_stack.ss_size != 0;
        before = host_stack;
        if (is_on) before.ss_flags |= SS_ONSTACK;
    }
    if (wanted != nullptr) {
        // The kernel refuses what is invalid, and the host should hear that.
        bool is_invalid =
            (wanted->ss_flags & SS_DISABLE) == 0 && wanted->ss_size < kCpu.smallest_signal_stack;
        if (is_invalid || is_roomy(*wanted) || !stand_in_for(*wanted)) {
            if (sigaltstack_for_host(wanted, nullptr) != 0) return -1;
            hides_stack = false;
        }
    }
    if (previous != nullptr) *previous = before;
    return 0;
}

}  // namespace sonde::in_process
