#include "in_process/signals/signal.hpp"

#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

#include "in_process/signals/cpu.hpp"
#include "in_process/signals/timers.hpp"

namespace sonde::in_process {
namespace {

using Handler = decltype(KernelAction::handler);

/// The `si_code` of a direct call to a handler, by which a copy of this code checks whether the
/// chain of handlers reaches its own.
constexpr int kChainProbeCode = -0x250de;
struct ChainProbe {
    Handler wanted;
    bool is_reached = false;
};

/// What the signal did before: a handler, SIG_DFL or SIG_IGN.
constinit std::atomic<Handler> displaced_handler = nullptr;

/// By signal number: whether kSampleSignal was removed from the `sa_mask` of the host's handler.
constinit std::array<std::atomic<bool>, NSIG> opened_masks{};

long change_action(const KernelAction* wanted, KernelAction* previous) noexcept {
    return system_call(SYS_rt_sigaction, kSampleSignal, wanted, previous, sizeof(uint64_t));
}

bool is_function(Handler handler) noexcept {
    return reinterpret_cast<uintptr_t>(handler) > reinterpret_cast<uintptr_t>(SIG_IGN);
}

void pass_on(int signal, siginfo_t* info, void* context) noexcept {
    Handler next = displaced_handler;
    if (is_function(next)) return next(signal, info, context);
    // The timer engine has perf send this signal to a process that catches it.
    bool is_from_perf = info->si_code >= POLL_IN && info->si_code <= POLL_HUP;
    if (next != nullptr || is_from_perf || info->si_code == SI_TIMER ||
        info->si_code == kChainProbeCode)
        return;
    // No profiler has sent the signal, and it had the default action. So let it kill the process.
    KernelAction by_default;
    change_action(&by_default, nullptr);
    system_call(SYS_tgkill, system_call(SYS_getpid), system_call(SYS_gettid), signal);
}

// The functions that every sample runs are marked hot, which puts them on the same few pages.
[[gnu::hot]] void on_signal(int signal, siginfo_t* info, void* context) noexcept {
    if (is_from_own_timer(*info)) {
        int saved = errno;
        on_expiry(*info, *static_cast<ucontext_t*>(context));
        errno = saved;
        return;
    }
    if (info->si_code == kChainProbeCode) {
        auto& probe = *static_cast<ChainProbe*>(info->si_value.sival_ptr);
        probe.is_reached |= probe.wanted == on_signal;
    }
    pass_on(signal, info, context);
}

/// glibc's handler blocks no signal, while Sonde's handlers block all that can be blocked.
bool is_from_sonde(const KernelAction& action) noexcept {
    constexpr uint64_t kUnblockable = uint64_t{1} << (SIGKILL - 1) | uint64_t{1} << (SIGSTOP - 1);
    return is_function(action.handler) && (action.flags & SA_SIGINFO) != 0 &&
           (action.mask | kUnblockable) == UINT64_MAX;
}

bool leads_to_us(const KernelAction& action) noexcept {
    if (action.handler == on_signal) return true;
    if (!is_from_sonde(action)) return false;
    ChainProbe probe{on_signal};
    siginfo_t info{};
    info.si_code = kChainProbeCode;
    info.si_value.sival_ptr = &probe;
    ucontext_t context{};
    action.handler(kSampleSignal, &info, &context);
    return probe.is_reached;
}

}  // namespace

bool install_handler() noexcept {
    KernelAction present;
    if (change_action(nullptr, &present) != 0) return false;
    if (leads_to_us(present)) return true;
    displaced_handler = present.handler;
    // With every signal blocked, none of the host's handlers runs on our stack or jumps out of it.
    KernelAction ours{on_signal, SA_SIGINFO | SA_ONSTACK | SA_RESTART, nullptr, UINT64_MAX};
    add_restorer(ours);
    KernelAction replaced;
    if (change_action(&ours, &replaced) != 0) return false;
    // glibc may have installed its own handler since we first read the action.
    if (!leads_to_us(replaced)) displaced_handler = replaced.handler;
    return true;
}

void unblock_sample_signal() noexcept {
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &kSampleSignalBit, nullptr, sizeof(uint64_t));
}

int host_sigaction(int signal, const struct sigaction* wanted, struct sigaction* previous,
                   decltype(&::sigaction) next) noexcept {
    bool opens_mask = wanted != nullptr && (wanted->sa_mask.__val[0] & kSampleSignalBit) != 0;
    struct sigaction opened{};
    if (opens_mask) {
        opened = *wanted;
        opened.sa_mask.__val[0] &= ~kSampleSignalBit;
    }
    if (int result = next(signal, opens_mask ? &opened : wanted, previous)) return result;
    std::atomic<bool>& is_opened = opened_masks[static_cast<size_t>(signal) % NSIG];
    if (previous != nullptr && is_opened) previous->sa_mask.__val[0] |= kSampleSignalBit;
    if (wanted != nullptr) is_opened = opens_mask;
    return 0;
}

}  // namespace sonde::in_process
