#include "engines/signal/handler.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "engines/signal/sampler.hpp"
#include "engines/signal/timers.hpp"
#include "unwind/arch.hpp"

/// sigaction itself may be interposed, by us or by a sanitizer that would delay the signal.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __sigaction(int signal, const struct sigaction* wanted,
                           struct sigaction* previous) noexcept;

namespace sonde::engines::signal {
namespace {

constexpr int kFirstChoice = SIGURG;
/// A terminal sends it to the whole process, so it never merges with a timer's for one thread, as
/// Go's SIGURG would.
constexpr int kSharedSignal = SIGWINCH;
/// The host's own SA_ONSTACK handlers run on it too. Only what they touch becomes resident.
constexpr size_t kSignalStackSize = 256 * kKiB;
/// The largest page.
constexpr size_t kGuardSize = 64 * kKiB;
constexpr size_t kSmallestHostStack = 64 * kKiB;
constexpr size_t kSmallestKernelStack =
    unwind::kNativeCpu == object::Cpu::kArm64 ? 5 * kKiB : 2 * kKiB;

/// What the shared signal did before. Handlers read the two pointers, of which at most one is set.
constinit struct sigaction displaced{};
constinit std::atomic<void (*)(int)> plain_host_handler = nullptr;
constinit std::atomic<void (*)(int, siginfo_t*, void*)> host_handler = nullptr;

SONDE_THREAD_LOCAL const void* passing_on = nullptr;
/// While `hides_stack`, ours is installed and the host believes that this one is.
SONDE_THREAD_LOCAL bool hides_stack = false;
SONDE_THREAD_LOCAL stack_t host_stack{};

void pass_on(int signal, siginfo_t* info, void* context) {
    // The host's handler may pass the same signal on to the one that it found, which is ours.
    if (signal != kSharedSignal || passing_on == context) return;
    passing_on = context;
    if (auto* handler = host_handler.load()) {
        handler(signal, info, context);
    } else if (auto* plain = plain_host_handler.load()) {
        plain(signal);
    }
    passing_on = nullptr;
}

// The functions that every sample runs are marked hot, which puts them on the same few pages.
[[gnu::hot]] void on_signal(int signal, siginfo_t* info, void* context) {
    int saved = errno;
    auto weight = info != nullptr ? weight_of(*info) : std::nullopt;
    if (weight > 0) take_sample(*static_cast<const ucontext_t*>(context), *weight);
    errno = saved;
    if (!weight) pass_on(signal, info, context);
}

struct sigaction action_of(int signal) noexcept {
    struct sigaction action{};
    __sigaction(signal, nullptr, &action);
    return action;
}

int take(int signal, bool restarts) noexcept {
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | (restarts ? SA_RESTART : 0);
    // Also the two that sigfillset leaves out: a thread must not be cancelled on our stack.
    std::memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
    __sigaction(signal, &action, nullptr);
    return signal;
}

/// Past the interposer, and past the sanitizers' too.
int kernel_sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
    return static_cast<int>(::syscall(SYS_sigaltstack, wanted, previous));
}

bool is_roomy(const stack_t& stack) noexcept {
    return (stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size >= kSmallestHostStack;
}

bool stand_in_for(const stack_t& hosts, local::ThreadSlot& slot) noexcept {
    if (slot.signal_stack == nullptr) {
        auto* start = static_cast<char*>(local::map_zeros(kGuardSize + kSignalStackSize));
        if (start == nullptr) return false;
        ::mprotect(start, kGuardSize, PROT_NONE);
        slot.signal_stack = start + kGuardSize;
    }
    stack_t ours{.ss_sp = slot.signal_stack, .ss_size = kSignalStackSize};
    if (kernel_sigaltstack(&ours, nullptr) != 0) return false;
    host_stack = (hosts.ss_flags & SS_DISABLE) != 0 ? stack_t{.ss_flags = SS_DISABLE} : hosts;
    hides_stack = true;
    return true;
}

void unregister_thread(local::ThreadSlot& slot) {
    disarm(slot);
    stack_t now{};
    kernel_sigaltstack(nullptr, &now);
    hides_stack = false;
    if (now.ss_sp != slot.signal_stack) return;
    stack_t none{.ss_flags = SS_DISABLE};
    // A thread that exits from a handler is still on it, so the slot's next thread needs another.
    if (kernel_sigaltstack(&none, nullptr) != 0) slot.signal_stack = nullptr;
}

}  // namespace

int install_handler() noexcept {
    // A forked child finds its parent's still there.
    remove_handler(kFirstChoice);
    remove_handler(kSharedSignal);
    if (action_of(kFirstChoice).sa_handler == SIG_DFL) return take(kFirstChoice, true);
    displaced = action_of(kSharedSignal);
    bool is_handler = displaced.sa_handler != SIG_DFL && displaced.sa_handler != SIG_IGN;
    bool wants_info = (displaced.sa_flags & SA_SIGINFO) != 0;
    host_handler = is_handler && wants_info ? displaced.sa_sigaction : nullptr;
    plain_host_handler = is_handler && !wants_info ? displaced.sa_handler : nullptr;
    // The host may rely on its signal interrupting a call. Ours comes only between calls.
    return take(kSharedSignal, !is_handler || (displaced.sa_flags & SA_RESTART) != 0);
}

bool has_handler(int signal) noexcept {
    return (signal == kFirstChoice || signal == kSharedSignal) &&
           action_of(signal).sa_sigaction == on_signal;
}

void hide_handler(int signal, struct sigaction& action) noexcept {
    if (action.sa_sigaction != on_signal) return;
    action = {};
    if (signal == kSharedSignal) action = displaced;
}

void remove_handler(int signal) noexcept {
    struct sigaction action = action_of(signal);
    if (action.sa_sigaction != on_signal) return;
    hide_handler(signal, action);
    __sigaction(signal, &action, nullptr);
}

bool register_thread() noexcept {
    local::ThreadSlot* slot = local::claim_slot();
    if (slot == nullptr) return false;
    if (std::exchange(slot->on_exit, unregister_thread) != nullptr) return true;
    stack_t present{};
    kernel_sigaltstack(nullptr, &present);
    bool has_stack = is_roomy(present) || stand_in_for(present, *slot);
    arm_self(*slot);
    return has_stack;
}

void unblock_sampling() noexcept {
    sigset_t set{};
    ::sigaddset(&set, kFirstChoice);
    // Otherwise the host uses the signal, and its masks are there for a reason.
    if (has_handler(kFirstChoice)) ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

int host_sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
    local::ThreadSlot* slot = local::current_slot;
    if (slot == nullptr || slot->on_exit == nullptr) return kernel_sigaltstack(wanted, previous);
    stack_t before{};
    kernel_sigaltstack(nullptr, &before);
    if (hides_stack) {
        bool is_on = (before.ss_flags & SS_ONSTACK) != 0 && host_stack.ss_size != 0;
        before = host_stack;
        if (is_on) before.ss_flags |= SS_ONSTACK;
    }
    if (wanted != nullptr) {
        // The kernel refuses what is invalid, and the host should hear that.
        bool is_invalid =
            (wanted->ss_flags & SS_DISABLE) == 0 && wanted->ss_size < kSmallestKernelStack;
        if (is_invalid || is_roomy(*wanted) || !stand_in_for(*wanted, *slot)) {
            if (kernel_sigaltstack(wanted, nullptr) != 0) return -1;
            hides_stack = false;
        }
    }
    if (previous != nullptr) *previous = before;
    return 0;
}

}  // namespace sonde::engines::signal
