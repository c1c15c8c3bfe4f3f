#include <sys/resource.h>
#include <sys/syscall.h>

#include "in_process/signals/seccomp.hpp"
#include "in_process/walking/memory.hpp"
#include "lib/core/host/host.hpp"
#include "lib/core/host/memory_size_linux.hpp"
#include "lib/core/host/sandbox.hpp"

namespace sonde::lib::sandbox {
namespace {

/// What the library's threads call through libc, and so cannot leave out. These can be tried.
constexpr auto kTriedCalls = std::to_array<long>({
#ifdef SYS_readlink
    SYS_readlink,
    SYS_access,
    SYS_mkdir,
    SYS_unlink,
    SYS_rename,
#endif
    SYS_clone3,
    SYS_rseq,
    SYS_set_robust_list,
    SYS_sched_yield,
    SYS_sched_getaffinity,
    SYS_getrusage,
    SYS_getrandom,
    SYS_read,
    SYS_pread64,
    SYS_write,
    SYS_lseek,
    SYS_close,
    SYS_fstat,
    SYS_newfstatat,
    SYS_getdents64,
    SYS_chdir,
    SYS_ftruncate,
    SYS_fdatasync,
    SYS_fchmod,
    SYS_mkdirat,
    SYS_linkat,
    SYS_renameat,
    SYS_unlinkat,
    SYS_faccessat2});
/// These are tried in any case, or filters judge them by their arguments.
constexpr auto kOtherCalls = std::to_array<long>(
    {SYS_clone, SYS_exit, SYS_futex, SYS_mmap, SYS_mprotect, SYS_munmap, SYS_madvise, SYS_openat,
     SYS_fcntl, SYS_readlinkat, SYS_faccessat, SYS_getpid, SYS_gettid, SYS_geteuid, SYS_prlimit64,
     SYS_clock_gettime, SYS_rt_sigprocmask});

/// As it was when the library's threads were started.
constinit in_process::CallSet forbidden_to_own_threads;

}  // namespace

void learn() noexcept {
    if (!in_process::may_probe() || !in_process::has_filter()) return;
    in_process::forbid(in_process::probe_inherited_filter(kTriedCalls));
    if (host::is_interposed) in_process::trust_known_filters();
}

Result<> check_address_space() {
    // It takes some 20 MiB.
    constexpr uint64_t kLeastRoom = 128 * kMiB;
    struct Limit {
        int resource;
        const char* option;
        const char* field;
    };
    for (auto [resource, option, field] :
         {Limit{RLIMIT_AS, "-v", "VmSize"}, Limit{RLIMIT_DATA, "-d", "VmData"}}) {
        rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
        in_process::system_call(SYS_prlimit64, 0, resource, nullptr, &limit);
        if (limit.rlim_cur != RLIM_INFINITY && limit.rlim_cur < memory_size(field) + kLeastRoom)
            return fail("ulimit {} leaves the program under {}, which it may need for itself",
                        option, size_text(kLeastRoom));
    }
    return {};
}

Result<> admit_own_threads() {
    for (auto calls : {std::span<const long>(kTriedCalls), std::span<const long>(kOtherCalls)}) {
        for (long number : calls) {
            if (!in_process::may_call(number))
                return fail("a seccomp filter forbids system call {}, which the profiler needs",
                            number);
        }
    }
    forbidden_to_own_threads = in_process::forbidden_calls();
    return {};
}

void enter_own_thread() noexcept { in_process::forbid_only(forbidden_to_own_threads); }

}  // namespace sonde::lib::sandbox
