#include "in_process/signals/guard.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <ctime>

#include "in_process/signals/interrupted_call.hpp"
#include "in_process/signals/signal.hpp"
#include "in_process/signals/timers.hpp"

namespace sonde::in_process {
namespace {

/// Programs pass bad pointers to learn whether the kernel has seccomp.
bool can_read(const void* start) noexcept {
    return start != nullptr &&
           (!may_call(SYS_rt_sigprocmask) || is_readable(reinterpret_cast<uint64_t>(start)));
}

std::optional<Confinement> filter_at(long address, bool is_for_all_threads) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* program = reinterpret_cast<const sock_fprog*>(address);
    if (!can_read(program) || program->len == 0 || program->len > BPF_MAXINSNS ||
        !can_read(program->filter) || !can_read(program->filter + program->len - 1))
        return std::nullopt;
    std::span<const sock_filter> filter(program->filter, program->len);
    // With the arguments unknown, a filter that allows only some would seem to allow none.
    constexpr std::array<long, 3> kByPrctl{PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 0};
    constexpr std::array<long, 3> kBySeccomp{SECCOMP_SET_MODE_FILTER, 0, 0};
    return Confinement{forbidden_by(filter), is_for_all_threads,
                       judge(filter, SYS_prctl, kByPrctl) == Verdict::kAllows ||
                           judge(filter, SYS_seccomp, kBySeccomp) == Verdict::kAllows};
}

/// Waits for pending sample signals to be delivered, and for their handlers to return.
void wait_for_handlers() noexcept {
    constexpr int kMostPauses = 1000;
    timespec pause{.tv_nsec = kMillisecond};
    for (int pauses = 0, idle = 0; idle < 2 && pauses < kMostPauses; pauses++) {
        system_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &pause, nullptr);
        idle = is_any_thread_sampling() ? 0 : idle + 1;
    }
}

}  // namespace

std::optional<Confinement> confinement_by(long number, const Arguments& arguments) noexcept {
    auto operation = static_cast<int>(arguments[0]);
    if (number == SYS_prctl && operation == PR_SET_SECCOMP) {
        if (arguments[1] == SECCOMP_MODE_STRICT) return Confinement{CallSet::all()};
        if (arguments[1] == SECCOMP_MODE_FILTER) return filter_at(arguments[2], false);
    } else if (number == SYS_prctl && operation == PR_SET_TSC && arguments[1] == PR_TSC_SIGSEGV) {
        // Reading a clock would fault.
        Confinement confinement;
        confinement.forbidden.add(SYS_clock_gettime);
        return confinement;
    } else if (number == SYS_seccomp) {
        auto flags = static_cast<uint32_t>(arguments[1]);
        if (operation == SECCOMP_SET_MODE_STRICT && flags == 0) return Confinement{CallSet::all()};
        if (operation == SECCOMP_SET_MODE_FILTER)
            return filter_at(arguments[2], (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0);
    }
    return std::nullopt;
}

void prepare_for(const Confinement& confinement) noexcept {
    auto allows = [&](long number) { return !confinement.forbidden.contains(number); };
    // If the filter prevents changing the timers, any change that may become necessary must be made
    // now.
    bool are_final =
        !allows(SYS_timer_create) || !allows(SYS_timer_settime) || !allows(SYS_timer_delete);
    if (!allows(SYS_rt_sigreturn) || !allows(SYS_clock_gettime) ||
        (!allows(SYS_timer_delete) && confinement.allows_more)) {
        retire_timers();
    } else if (are_final && allows(SYS_io_uring_enter)) {
        avoid_kernel_time();
    }
    CallSet before = forbidden_calls();
    // `wait_for_handlers` needs clock_nanosleep, so that call is forbidden last.
    CallSet early = confinement.forbidden;
    early.remove(SYS_clock_nanosleep);
    forbid(early);
    if (confinement.is_for_all_threads && forbidden_calls() != before) wait_for_handlers();
    forbid(confinement.forbidden);
}

void before_system_call(long number, const Arguments& arguments) noexcept {
    switch (number) {
        case SYS_prctl:
        case SYS_seccomp:
            if (auto confinement = confinement_by(number, arguments)) prepare_for(*confinement);
            break;
        case SYS_io_uring_setup:
        case SYS_io_uring_enter:
            if (samples_kernel_time()) avoid_kernel_time();
            break;
        case SYS_rt_sigaction:
            if (static_cast<int>(arguments[0]) != kSampleSignal || arguments[1] == 0) break;
            retire_timers();
            wait_for_handlers();
            break;
        case SYS_ppoll:
        case SYS_pselect6:
        case SYS_epoll_pwait:
        case SYS_epoll_pwait2:
        case SYS_rt_sigsuspend: note_wait(number, arguments); break;
        default: break;
    }
}

}  // namespace sonde::in_process
