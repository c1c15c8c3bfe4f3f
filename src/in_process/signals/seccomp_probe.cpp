#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <string_view>

#include "in_process/signals/seccomp.hpp"

namespace sonde::in_process {
namespace {

constexpr std::array kTrials{
    Trial{SYS_prctl, {PR_GET_NAME}},
    Trial{SYS_timer_create, {-1}},
    Trial{SYS_timer_settime, {-1}},
    Trial{SYS_timer_gettime, {-1}},
    Trial{SYS_timer_delete, {-1}},
    Trial{SYS_clock_getres, {}},
    Trial{SYS_clock_gettime, {}},
    Trial{SYS_sigaltstack, {}},
    Trial{SYS_rt_sigaction, {}},
    Trial{SYS_rt_sigpending, {}},
    Trial{SYS_uname, {}},
    Trial{SYS_getpid, {}},
    Trial{SYS_gettid, {}},
    Trial{SYS_getppid, {}},
    Trial{SYS_getuid, {}},
    Trial{SYS_geteuid, {}},
    Trial{SYS_getgid, {}},
    Trial{SYS_getegid, {}},
    Trial{SYS_futex, {0, FUTEX_WAKE}},
    Trial{SYS_faccessat, {-1}},
    Trial{SYS_readlinkat, {-1}},
    Trial{SYS_getcwd, {}},
    Trial{SYS_getxattr, {}},
    Trial{SYS_clock_nanosleep, {-1}},
    Trial{SYS_getcpu, {}},
    Trial{SYS_sched_getscheduler, {}},
    Trial{SYS_tgkill, {}},
    Trial{SYS_madvise, {0, 0, MADV_NOHUGEPAGE}},
    Trial{SYS_process_vm_readv, {}},
    Trial{SYS_io_uring_enter, {-1}},
    Trial{SYS_close_range, {1, 0}},
    Trial{SYS_unshare, {}},
    Trial{SYS_capget, {}},
    Trial{SYS_capset, {}},
    Trial{SYS_memfd_create, {}},
    Trial{SYS_perf_event_open, {}},
};

Trial trial_at(size_t place, std::span<const Trial> more) noexcept {
    return place < kTrials.size() ? kTrials[place] : more[place - kTrials.size()];
}

/// Makes the trial calls from index `next` on. If the filter kills the process, `next` is the fatal
/// call.
[[noreturn]] void try_calls(std::atomic<size_t>& next, std::span<const Trial> more) noexcept {
    // No core dump, whichever way the system collects them. If the filter forbids this use of
    // prctl, it counts as the first trial.
    rlimit none{};
    system_call(SYS_prlimit64, 0, RLIMIT_CORE, &none, nullptr);
    system_call(SYS_prctl, PR_SET_DUMPABLE, 0);
    for (; next < kTrials.size() + more.size(); next++) {
        Trial trial = trial_at(next, more);
        call_if_allowed(trial.number, trial.arguments);
    }
    while (true) enter_kernel(SYS_exit_group, {});
}

}  // namespace

bool has_filter() noexcept {
    long file = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0) return system_call(SYS_prctl, PR_GET_SECCOMP) > 0;
    constexpr std::string_view kField = "\nSeccomp:\t";
    size_t matched = 0;
    char mode = '\0';
    std::array<char, 512> text{};
    for (long size = 0;
         mode == '\0' && (size = system_call(SYS_read, file, text.data(), text.size())) > 0;) {
        for (char letter : std::span(text).first(static_cast<size_t>(size))) {
            if (matched == kField.size()) {
                mode = letter;
                break;
            }
            matched = letter == kField[matched] ? matched + 1 : size_t{letter == '\n'};
        }
    }
    system_call(SYS_close, file);
    return mode > '0';
}

bool may_probe() noexcept {
    constexpr std::array kNeeded{SYS_openat, SYS_read,           SYS_close, SYS_mmap,
                                 SYS_munmap, SYS_rt_sigprocmask, SYS_clone, SYS_wait4};
    return std::ranges::all_of(kNeeded, may_call);
}

CallSet probe_inherited_filter(std::span<const Trial> more) noexcept {
    if (!has_filter()) return {};
    const size_t count = kTrials.size() + more.size();
    long shared = system_call(SYS_mmap, nullptr, sizeof(size_t), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CallSet calls;
    size_t untried = 0;
    if (shared > 0) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        auto& next = *reinterpret_cast<std::atomic<size_t>*>(shared);
        // The child runs none of the host's handlers, and a blocked SIGSYS kills it.
        uint64_t mask = UINT64_MAX;
        system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
        while (next < count) {
            // The child sends no SIGCHLD when it exits, and only a wait with __WCLONE or __WALL
            // finds it.
            long child = system_call(SYS_clone, 0);
            if (child < 0) break;
            if (child == 0) {
                forbid(calls);
                try_calls(next, more);
            }
            while (system_call(SYS_wait4, child, nullptr, __WCLONE, nullptr) == -EINTR) {
            }
            if (next < count) calls.add(trial_at(next++, more).number);
        }
        system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
        untried = next;
        system_call(SYS_munmap, shared, sizeof(size_t));
    }
    for (; untried < count; untried++) calls.add(trial_at(untried, more).number);
    return calls;
}

}  // namespace sonde::in_process
