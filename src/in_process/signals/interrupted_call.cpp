#include "in_process/signals/interrupted_call.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "in_process/signals/signal.hpp"

namespace sonde::in_process {
namespace {

/// The calls that fail with EINTR unless the handler has SA_RESTART; see signal(7).
constexpr std::array kRestartable{
#ifdef SYS_open
    SYS_open,
#endif
    SYS_read,     SYS_readv,   SYS_preadv2,  SYS_write,    SYS_writev,       SYS_pwritev2,
    SYS_ioctl,    SYS_openat,  SYS_wait4,    SYS_waitid,   SYS_accept,       SYS_accept4,
    SYS_connect,  SYS_recvmsg, SYS_recvfrom, SYS_recvmmsg, SYS_sendto,       SYS_sendmsg,
    SYS_sendmmsg, SYS_flock,   SYS_fcntl,    SYS_futex,    SYS_mq_timedsend, SYS_mq_timedreceive,
    SYS_splice,   SYS_tee,     SYS_vmsplice, SYS_sendfile, SYS_getrandom};

/// The thread's last wait that was passed to `note_wait`.
struct NotedWait {
    long number = -1;
    long first_argument = 0;
    long mask = 0;
};
SONDE_STATIC_TLS NotedWait noted_wait;

template <class Value>
std::optional<Value> read_at(long address) noexcept {
    if (!is_readable(static_cast<uint64_t>(address))) return std::nullopt;
    return *reinterpret_cast<const Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

uint64_t mask_of(const ucontext_t& context) noexcept { return context.uc_sigmask.__val[0]; }

/// The action of the pending signal that the kernel would deliver next under `mask`.
std::optional<KernelAction> next_action(uint64_t mask) noexcept {
    uint64_t pending = 0;
    system_call(SYS_rt_sigpending, &pending, sizeof pending);
    pending &= ~mask & ~kSampleSignalBit;
    for (; pending != 0; pending &= pending - 1) {
        KernelAction action;
        system_call(SYS_rt_sigaction, std::countr_zero(pending) + 1, nullptr, &action, sizeof mask);
        if (reinterpret_cast<uintptr_t>(action.handler) > reinterpret_cast<uintptr_t>(SIG_IGN))
            return action;
    }
    return std::nullopt;
}

/// The address of the mask that the call puts in force for as long as it waits, or 0.
long mask_of_wait(long number, const Arguments& arguments) noexcept {
    switch (number) {
        case SYS_rt_sigsuspend: return arguments[0];
        case SYS_ppoll: return arguments[3];
        case SYS_epoll_pwait:
        case SYS_epoll_pwait2: return arguments[4];
        case SYS_pselect6: return read_at<long>(arguments[5]).value_or(0);
        default: return 0;
    }
}

/// Fills in the number and first argument that the result overwrote, if the call is the noted wait.
FinishedCall with_notes(FinishedCall call) noexcept {
    FinishedCall noted = call;
    noted.number = call.number.value_or(noted_wait.number);
    if (!call.has_first_argument) noted.arguments[0] = noted_wait.first_argument;
    noted.has_first_argument = true;
    bool is_noted =
        noted.number == noted_wait.number && noted_wait.mask != 0 &&
        static_cast<int>(noted.arguments[0]) == static_cast<int>(noted_wait.first_argument) &&
        mask_of_wait(noted_wait.number, noted.arguments) == noted_wait.mask;
    return is_noted ? noted : call;
}

}  // namespace

bool is_io_uring_wait(const FinishedCall& call) noexcept {
    if (call.number) return call.number == SYS_io_uring_enter;
    auto argument = [&](size_t i) { return static_cast<uint32_t>(call.arguments[i]); };
    constexpr uint32_t kGetEvents = 1;
    constexpr uint32_t kRegisteredRing = 16;
    constexpr uint32_t kMostEntries = 65536;
    if (argument(1) > kMostEntries || argument(2) - 1 >= kMostEntries ||
        (argument(3) & kGetEvents) == 0 || argument(3) > UINT8_MAX)
        return false;
    // With nothing to submit or to wait for, io_uring_enter succeeds if the descriptor is an
    // io_uring.
    return system_call(SYS_io_uring_enter, argument(0), 0, 0, argument(3) & kRegisteredRing) == 0;
}

[[gnu::hot]] void restore_outcome(ucontext_t& context,
                                  const std::optional<FinishedCall>& call) noexcept {
    if (auto number = restarted_call(context)) {
        if (std::ranges::find(kRestartable, *number) == kRestartable.end()) return;
        auto action = next_action(mask_of(context));
        if (action && (action->flags & SA_RESTART) == 0) finish_call(context, -EINTR);
        return;
    }
    if (!call || call->result != -EINTR || next_action(mask_of(context))) return;
    FinishedCall wait = with_notes(*call);
    if (is_io_uring_wait(wait)) wait.number = SYS_io_uring_enter;
    if (!wait.number || !wait.has_first_argument) return;
    auto mask = read_at<uint64_t>(mask_of_wait(*wait.number, wait.arguments));
    // Repeat a masked wait in two cases. Its mask unblocked our pending signal, which ended the
    // wait. Or a signal of the host's ended the wait but is blocked again now, and only the wait's
    // mask lets it through.
    if (wait.number == SYS_io_uring_enter ||
        (mask && (was_let_in_by_wait(context) || next_action(*mask))))
        repeat_call(context, *wait.number, wait.arguments[0]);
}

void note_wait(long number, long first_argument, const void* mask) noexcept {
    noted_wait = {number, first_argument, as_argument(mask)};
}

void note_wait(long number, const Arguments& arguments) noexcept {
    noted_wait = {number, arguments[0], mask_of_wait(number, arguments)};
}

[[gnu::hot]] bool was_let_in_by_wait(const ucontext_t& context) noexcept {
    return (mask_of(context) & kSampleSignalBit) != 0;
}

bool is_delay_from_call(const FinishedCall& call) noexcept {
    if (call.number) return call.number != SYS_rt_sigprocmask;
    bool changes_mask = call.arguments[0] == SIG_UNBLOCK || call.arguments[0] == SIG_SETMASK;
    return !changes_mask || call.arguments[3] != sizeof(uint64_t) || call.result != 0;
}

}  // namespace sonde::in_process
