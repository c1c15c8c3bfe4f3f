#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <string_view>

#include "in_process/seccomp.hpp"

namespace sonde::in_process {
namespace {

/// A call with arguments that make it do nothing.
struct Trial {
    long number;
    Arguments arguments;
};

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

/// Makes the calls from `next` on, which says afterwards where the filter ended the process.
[[noreturn]] void try_calls(std::atomic<size_t>& next) noexcept {
    // No core dump, whichever way the system collects them. If the filter forbids this use of
    // prctl, it counts as the first trial.
    rlimit none{};
    system_call(SYS_prlimit64, 0, RLIMIT_CORE, &none, nullptr);
    system_call(SYS_prctl, PR_SET_DUMPABLE, 0);
    for (; next < kTrials.size(); next++)
        call_if_allowed(kTrials[next].number, kTrials[next].arguments);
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

CallSet probe_inherited_filter() noexcept {
    if (!has_filter()) return {};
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
        while (next < kTrials.size()) {
            // It sends no signal when it ends, and only a wait for such children finds it.
            long child = system_call(SYS_clone, 0);
            if (child < 0) break;
            if (child == 0) {
                forbid(calls);
                try_calls(next);
            }
            while (system_call(SYS_wait4, child, nullptr, __WCLONE, nullptr) == -EINTR) {
            }
            if (next < kTrials.size()) calls.add(kTrials[next++].number);
        }
        system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
        untried = next;
        system_call(SYS_munmap, shared, sizeof(size_t));
    }
    for (const Trial& trial : std::span(kTrials).subspan(untried)) calls.add(trial.number);
    return calls;
}

}  // namespace sonde::in_process
