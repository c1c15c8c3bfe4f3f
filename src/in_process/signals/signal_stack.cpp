#include "in_process/signals/signal_stack.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "base/units.hpp"
#include "in_process/signals/cpu.hpp"

namespace sonde::in_process {
namespace {

/// Of a stack that cannot grow. Only what handlers touch becomes resident.
constexpr size_t kSignalStackSize = 256 * kKiB;
/// The largest page.
constexpr size_t kGuardSize = 64 * kKiB;
constexpr size_t kSmallestHostStack = 64 * kKiB;

/// Where a registered thread keeps our stack.
SONDE_STATIC_TLS stack_t* own_stack = nullptr;
/// While `hides_stack`, ours is installed and the host believes that `host_stack` is.
SONDE_STATIC_TLS bool hides_stack = false;
SONDE_STATIC_TLS stack_t host_stack{};

/// Between the stacks that can grow and all other mappings.
constexpr uintptr_t kDistance = uintptr_t{64} << 30;
/// Where the last stack that can grow has its lowest address.
constinit std::atomic<uintptr_t> last_growing_stack = 0;
constinit std::atomic<bool> forgoes_stacks = false;

/// How far the kernel lets a stack grow, which is also the usual size of a thread's.
size_t usual_stack_size() noexcept {
    return std::clamp<uint64_t>(soft_limit(RLIMIT_STACK).value_or(0), kMiB, 64 * kMiB) /
           kGuardSize * kGuardSize;
}

/// 0 if the address space is too small for that.
uintptr_t far_below_mappings() noexcept {
    void* probe = map_anonymous(kGuardSize);
    if (probe != nullptr) system_call(SYS_munmap, probe, kGuardSize);
    return std::max(reinterpret_cast<uintptr_t>(probe), kDistance) - kDistance;
}

// NOLINTBEGIN(performance-no-int-to-ptr)
/// A handler of the host's with SA_ONSTACK runs on our stack, where it would have had the thread's
/// own. Mapping as much again for each thread would count against the host's limits. So the stack
/// grows on demand, as the main one does, into addresses far below those that the kernel hands out.
stack_t map_growing_stack() noexcept {
    /// The kernel keeps 1 MiB between such a stack and the mapping below.
    constexpr size_t kGap = 2 * kMiB;
    /// Enough for a sample, which must not depend on growth.
    const size_t first_size = std::max<size_t>(32 * kKiB, ::getpagesize());
    if (uintptr_t none = 0; last_growing_stack == 0)
        last_growing_stack.compare_exchange_strong(none, far_below_mappings() / kGap * kGap);
    if (last_growing_stack < kDistance) return {};
    size_t size = usual_stack_size();
    uintptr_t lowest = last_growing_stack -= size + kGap;
    uintptr_t wanted = lowest + size - first_size;
    long start = system_call(SYS_mmap, wanted, first_size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_GROWSDOWN, -1, 0);
    if (static_cast<uintptr_t>(start) == wanted)
        return {.ss_sp = reinterpret_cast<void*>(lowest), .ss_size = size};
    if (start > 0) system_call(SYS_munmap, start, first_size);
    return {};
}
// NOLINTEND(performance-no-int-to-ptr)

/// Its size is 0 if there is no memory.
stack_t map_stack() noexcept {
    if (stack_t growing = map_growing_stack(); growing.ss_size != 0) return growing;
    auto* start = static_cast<char*>(map_anonymous(kGuardSize + kSignalStackSize));
    if (start == nullptr) return {};
    system_call(SYS_mprotect, start, kGuardSize, PROT_NONE);
    return {.ss_sp = start + kGuardSize, .ss_size = kSignalStackSize};
}

bool is_large_enough(const stack_t& stack) noexcept {
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size >= kSmallestHostStack;
}

bool stand_in_for(const stack_t& hosts) noexcept {
    if (own_stack->ss_size == 0) *own_stack = map_stack();
    if (own_stack->ss_size == 0 || system_call(SYS_sigaltstack, own_stack, nullptr) != 0)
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

void forgo_signal_stacks() noexcept { forgoes_stacks = true; }

bool install_signal_stack(stack_t& stack) noexcept {
    if (forgoes_stacks) return true;
    stack_t present{};
    if (system_call(SYS_sigaltstack, nullptr, &present) != 0) return false;
    own_stack = &stack;
    return is_large_enough(present) || stand_in_for(present);
}

void remove_signal_stack() noexcept {
    stack_t* stack = std::exchange(own_stack, nullptr);
    if (!std::exchange(hides_stack, false)) return;
    stack_t present{};
    bool is_known = system_call(SYS_sigaltstack, nullptr, &present) == 0;
    if (is_known && present.ss_sp != stack->ss_sp) return;
    // A thread that exits from a handler is still on it, so the next thread needs another.
    stack_t none{.ss_flags = SS_DISABLE};
    if (system_call(SYS_sigaltstack, &none, nullptr) != 0) *stack = {};
}

bool hides_signal_stack() noexcept { return hides_stack; }

int host_sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
    if (own_stack == nullptr) return sigaltstack_for_host(wanted, previous);
    stack_t before{};
    if (sigaltstack_for_host(nullptr, &before) != 0) return -1;
    if (hides_stack && before.ss_sp == own_stack->ss_sp) {
        bool is_on = (before.ss_flags & SS_ONSTACK) != 0 && host_stack.ss_size != 0;
        before = host_stack;
        if (is_on) before.ss_flags |= SS_ONSTACK;
    }
    if (wanted != nullptr) {
        // The kernel refuses what is invalid, and the host should hear that.
        bool is_invalid =
            (wanted->ss_flags & SS_DISABLE) == 0 && wanted->ss_size < kCpu.smallest_signal_stack;
        if (is_invalid || is_large_enough(*wanted) || !stand_in_for(*wanted)) {
            if (sigaltstack_for_host(wanted, nullptr) != 0) return -1;
            hides_stack = false;
        }
    }
    if (previous != nullptr) *previous = before;
    return 0;
}

}  // namespace sonde::in_process
