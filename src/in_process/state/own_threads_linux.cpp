#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "in_process/state/own_threads.hpp"
#include "os/files/file.hpp"

namespace sonde::in_process {
namespace {

/// System calls that Sonde's own threads make through libc, and so cannot skip. These can be
/// probed.
constexpr auto kTriedCalls = std::to_array<Trial>({
#ifdef SYS_readlink
    {SYS_readlink},
    {SYS_access},
    {SYS_mkdir},
    {SYS_unlink},
    {SYS_rename},
#endif
    {SYS_clone3},
    {SYS_rseq},
    {SYS_set_robust_list},
    {SYS_sched_yield},
    {SYS_sched_getaffinity},
    {SYS_getrusage},
    {SYS_getrandom},
    {SYS_read},
    {SYS_pread64},
    {SYS_write},
    {SYS_lseek},
    {SYS_close},
    {SYS_fstat},
    {SYS_newfstatat},
    {SYS_getdents64},
    {SYS_chdir},
    {SYS_ftruncate},
    {SYS_fdatasync},
    {SYS_fchmod},
    {SYS_mkdirat},
    {SYS_linkat},
    {SYS_renameat},
    {SYS_unlinkat},
    {SYS_faccessat2}});
/// More such calls, which are not probed here: either `probe_inherited_filter` always tries them,
/// or filters decide by their arguments.
constexpr auto kOtherCalls = std::to_array<long>(
    {SYS_clone, SYS_exit, SYS_futex, SYS_mmap, SYS_mprotect, SYS_munmap, SYS_madvise, SYS_openat,
     SYS_fcntl, SYS_readlinkat, SYS_faccessat, SYS_getpid, SYS_gettid, SYS_geteuid, SYS_prlimit64,
     SYS_clock_gettime, SYS_rt_sigprocmask});

/// What an allocator or a sanitizer prints on this thread must not land in a file of Sonde's.
void occupy_standard_descriptors() {
    for (int standard = 0; standard <= STDERR_FILENO; standard++) ::open("/", O_PATH | O_CLOEXEC);
}

}  // namespace

bool learn_inherited_filter(std::span<const Trial> more) noexcept {
    if (!may_probe() || !has_filter()) return false;
    forbid(probe_inherited_filter(kTriedCalls));
    if (!more.empty()) forbid(probe_inherited_filter(more));
    return true;
}

std::optional<long> forbidden_thread_call(std::span<const Trial> more) noexcept {
    for (auto trials : {std::span<const Trial>(kTriedCalls), more}) {
        for (const Trial& trial : trials) {
            if (!may_call(trial.number)) return trial.number;
        }
    }
    for (long number : kOtherCalls) {
        if (!may_call(number)) return number;
    }
    return std::nullopt;
}

bool take_own_descriptors() {
    if (system_call(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0) {
        occupy_standard_descriptors();
        return true;
    }
    if (system_call(SYS_unshare, CLONE_FILES) != 0) return false;
    drop_copied_descriptors();
    return true;
}

void drop_copied_descriptors() {
    // Frees a descriptor for the listing, in case the host is at its limit.
    system_call(SYS_close, 0);
    auto names = list_folder("/proc/thread-self/fd");
    for (const std::string& name : names ? *names : std::vector<std::string>())
        system_call(SYS_close, parse_number(name).value_or(0));
    occupy_standard_descriptors();
}

}  // namespace sonde::in_process
