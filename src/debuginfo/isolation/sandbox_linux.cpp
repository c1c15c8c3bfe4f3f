#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "debuginfo/isolation/sandbox.hpp"
#include "os/capabilities.hpp"
#include "os/files/file.hpp"
#include "os/posix.hpp"

namespace sonde::debuginfo {
namespace {

/// Overwrites the strings, which the process could otherwise still find on its stack.
void erase_environment() {
    for (char** variable = environ; variable != nullptr && *variable != nullptr; variable++)
        ::explicit_bzero(*variable, std::strlen(*variable));
    ::clearenv();
}

/// Writes there would reach the recorder, or the program that it records. Zeros take its place,
/// since the stub of an outer recorder goes on reading its own.
void replace_shared_memory() {
    auto maps = read_system_file("/proc/self/maps");
    for (std::string_view text = maps ? std::string_view(*maps) : ""; !text.empty();) {
        std::string_view line = take_until(text, '\n');
        uint64_t start = parse_number(take_until(line, '-'), 16).value_or(0);
        uint64_t end = parse_number(take_word(line), 16).value_or(0);
        if (take_word(line) != "rw-s") continue;
        if (::syscall(SYS_mmap, start, end - start, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == -1)
            ::syscall(SYS_munmap, start, end - start);
    }
}

bool limit_memory(uint64_t growth) {
    // The limit may be more than the machine has, and then the kernel is to kill this process
    // before any other.
    if (Handle score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score)
        std::ignore = File(std::move(score), "").write(as_bytes("1000"));
    auto pages = read_system_file("/proc/self/statm");
    std::string_view text = pages ? std::string_view(*pages) : "";
    uint64_t in_use =
        parse_number(take_word(text)).value_or(0) * static_cast<uint64_t>(::getpagesize());
    rlimit memory{};
    ::getrlimit(RLIMIT_AS, &memory);
    memory.rlim_cur = memory.rlim_max = std::min(memory.rlim_cur, in_use + growth);
    rlimit no_core{};
    return ::setrlimit(RLIMIT_AS, &memory) == 0 && ::setrlimit(RLIMIT_CORE, &no_core) == 0;
}

bool is_root() { return ::getuid() == 0 || ::geteuid() == 0; }

/// Root of a container or a user namespace may be unable to, and then the filter alone keeps it
/// from root's files.
void leave_root() {
    // Not nobody, as whom other processes run that could then stop or kill this one.
    constexpr unsigned kUnusedId = 65533;
    // The parent must still be able to kill it.
    if (!is_root() || !can_signal_anyone()) return;
    std::ignore = ::setgroups(0, nullptr);
    std::ignore = ::setresgid(kUnusedId, kUnusedId, kUnusedId);
    std::ignore = ::setresuid(kUnusedId, kUnusedId, kUnusedId);
}

bool install_filter() {
#if defined(__aarch64__)
    constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#else
    constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#endif
    auto load = [](uint32_t field) -> sock_filter {
        return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field);
    };
    auto answer = [](uint32_t action) -> sock_filter { return BPF_STMT(BPF_RET | BPF_K, action); };
    std::vector<sock_filter> program{load(offsetof(seccomp_data, arch)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kArchitecture, 1, 0),
                                     answer(SECCOMP_RET_KILL_PROCESS),
                                     load(offsetof(seccomp_data, nr))};
    auto add = [&](std::initializer_list<uint32_t> calls, uint32_t action) {
        for (uint32_t call : calls)
            program.insert(program.end(),
                           {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), answer(action)});
    };
    add({SYS_read, SYS_pread64, SYS_write, SYS_recvmsg, SYS_lseek, SYS_fstat, SYS_newfstatat,
         SYS_close, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk, SYS_futex,
         SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_exit, SYS_exit_group},
        SECCOMP_RET_ALLOW);
    // AddressSanitizer asks this before each call that does not return.
    add({SYS_sigaltstack}, SECCOMP_RET_ALLOW);
    // Libraries do without a call that the kernel seems to lack.
    program.push_back(answer(SECCOMP_RET_ERRNO | ENOSYS));
    sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
    return ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0) == 0;
}

}  // namespace

bool give_up_privileges(std::vector<int> kept) {
    replace_shared_memory();
    posix::close_all_but(std::move(kept));
    leave_root();
    if (!drop_capabilities()) return false;
    // Only now, since a change of user resets both.
    ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    return true;
}

void forbid_writing_files() {
    // All that Landlock's first version can forbid, but for reading files and folders.
    constexpr uint64_t kFirstRights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1U) - 1;
    landlock_ruleset_attr forbidden{
        .handled_access_fs =
            kFirstRights & ~(LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)};
    Handle rules(
        static_cast<int>(::syscall(SYS_landlock_create_ruleset, &forbidden, sizeof forbidden, 0)));
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (rules) ::syscall(SYS_landlock_restrict_self, rules.get(), 0);
}

bool enter_sandbox(std::vector<int> kept, uint64_t memory_limit) {
    // A handler that it has inherited could not do its work in here.
    for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) std::ignore = std::signal(fault, SIG_DFL);
    erase_environment();
    if (!limit_memory(memory_limit) || !give_up_privileges(std::move(kept))) return false;
    // Emulators have no filters.
    bool needs_filter = is_root();
    return install_filter() || !needs_filter;
}

}  // namespace sonde::debuginfo
