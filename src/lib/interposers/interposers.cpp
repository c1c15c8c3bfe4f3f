// Interposes on the functions of libc that change, confine and end the process.
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "in_process/signals/exec_variants.hpp"
#include "in_process/signals/signal.hpp"
#include "in_process/signals/signal_stack.hpp"
#include "in_process/signals/stub_link.hpp"
#include "lib/core/control.hpp"
#include "lib/core/host/capabilities_linux.hpp"
#include "lib/core/host/own_thread.hpp"
#include "lib/core/host/thread_creation.hpp"
#include "lib/core/worker.hpp"
#include "lib/interposers/absence.hpp"
#include "lib/interposers/confinement.hpp"
#include "lib/interposers/fork_in_handler.hpp"
#include "lib/interposers/functions.hpp"
#include "lib/interposers/threads.hpp"

namespace sonde::interposers {
namespace {

using Boundary = lib::Session::Boundary;

using in_process::system_call;

template <class Exec>
int replace_process(const char* path, Exec exec) {
    // Programs search PATH by trying each folder, and every try would end a period.
    bool is_held =
        lib::is_running() &&
        (path == nullptr || system_call(SYS_faccessat, AT_FDCWD, path, F_OK) != -ENOENT) &&
        lib::hold_before_leaving(Boundary::kIncidental);
    int result = exec();
    int saved = errno;
    if (is_held) lib::worker::release();
    errno = saved;
    return result;
}

/// glibc repeats a change of ids on every thread, and aborts unless all get the same answer. Ours
/// may not if the caller has changed its own thread's capabilities first. It leaves out a worker
/// that it does not know.
bool has_other_rights_than_worker() {
    if (!lib::is_running()) return false;
    auto own = lib::Capabilities::of(0);
    auto differs = [&](uint32_t tid) { return tid != 0 && lib::Capabilities::of(tid) != own; };
    return system_call(SYS_prctl, PR_GET_SECUREBITS) != lib::own_secure_bits ||
           in_process::library_threads[raw(lib::Role::kKeeper)] == 0 || lib::has_bare_worker ||
           std::ranges::any_of(in_process::library_threads, differs);
}

template <class Call>
int unsharing(long flags, Call call) {
    const char* change = (flags & CLONE_NEWPID) != 0
                             ? "called unshare(CLONE_NEWPID), after which no thread can start"
                             : "entered a namespace";
    return alone_if((flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM)) != 0,
                    change, call);
}

template <class Call>
int entering_namespaces(int kinds, Call call) {
    // The others are entered thread by thread, and programs may do that often.
    return alone_if(kinds == 0 || (kinds & (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME)) != 0,
                    "entered a namespace", call);
}

/// Threads that kept the old root folder would be a way out of the new one for whoever takes the
/// host over. So they leave, and come back inside it.
template <class Call>
int changing_root(Call call) {
    return alone_if(true, "changed its root folder", call);
}

/// The same holds for Landlock, where the host's one thread means to confine the whole process.
template <class Call>
int restricting_files(Call call) {
    return alone_if(!has_host_started_threads(), "restricted itself with Landlock", call);
}

template <class Call>
long guarded_call(long number, const in_process::Arguments& arguments, Call call) {
    if (auto confinement = in_process::confinement_by(number, arguments))
        return confine(*confinement, std::ref(call));
    in_process::before_system_call(number, arguments);
    return call();
}

/// For the calls that concern the library, made through `syscall`.
[[gnu::noinline]] long special_call(long number, long a, long b, long c, long d, long e, long f) {
    auto call = [&] { return next().syscall(number, a, b, c, d, e, f); };
    auto small_call = [&] { return static_cast<int>(call()); };
    // NOLINTBEGIN(performance-no-int-to-ptr)
    switch (number) {
        case SYS_unshare: return unsharing(a, small_call);
        case SYS_setns: return entering_namespaces(static_cast<int>(b), small_call);
        case SYS_chroot:
        case SYS_pivot_root: return changing_root(small_call);
        case SYS_landlock_restrict_self: return restricting_files(small_call);
        case SYS_execve: return replace_process(reinterpret_cast<const char*>(a), small_call);
        case SYS_execveat: return replace_process(nullptr, small_call);
        case SYS_exit_group: lib::hold_before_leaving(Boundary::kRegular); return call();
        case SYS_sigaltstack:
            return entry::sigaltstack(reinterpret_cast<const stack_t*>(a),
                                      reinterpret_cast<stack_t*>(b));
        default: return guarded_call(number, {a, b, c, d, e, f}, call);
    }
    // NOLINTEND(performance-no-int-to-ptr)
}

}  // namespace

void begin_interposing(decltype(&pthread_join) join) noexcept {
    lib::create_threads_with(next().pthread_create, join);
    std::ignore = std::at_quick_exit([] { lib::hold_before_leaving(Boundary::kRegular); });
}

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
namespace entry {

int sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
    // Under `sonde record`, the stack that stands in for the host's is the stub's.
    if (in_process::stub_link() != nullptr && !in_process::hides_signal_stack())
        return next().sigaltstack(wanted, previous);
    return in_process::host_sigaltstack(wanted, previous);
}

int sigaction(int signal, const struct sigaction* wanted, struct sigaction* previous) noexcept {
    return in_process::host_sigaction(signal, wanted, previous, next().sigaction);
}

SONDE_DEFINE_MASKED_WAITS

pid_t fork() noexcept {
    // Because of our threads, libc would now wait for the allocator's lock, which the caller holds.
    if (__libc_single_threaded == 0 && !has_host_started_threads() && has_interrupted_allocator())
        return ::_Fork();
    return retry_without_own_threads(
        [] { return lib::with_late_restart([] { return next().fork(); }); },
        [](pid_t child) { return child < 0 && errno == EAGAIN; });
}

int daemon(int keeps_folder, int keeps_streams) noexcept {
    // The parent leaves by a call inside libc.
    uint32_t parent = in_process::own_pid();
    bool is_held = lib::hold_before_leaving(Boundary::kIncidental);
    int result = lib::with_late_restart([&] { return next().daemon(keeps_folder, keeps_streams); });
    int saved = errno;
    if (is_held && in_process::own_pid() == parent) lib::worker::release();
    errno = saved;
    return result;
}

void _exit(int status) {
    lib::hold_before_leaving(Boundary::kRegular);
    next()._exit(status);
    __builtin_unreachable();
}

void _Exit(int status) noexcept { _exit(status); }

int execve(const char* path, char* const* words, char* const* variables) noexcept {
    return replace_process(path, [&] { return next().execve(path, words, variables); });
}

int execvpe(const char* file, char* const* words, char* const* variables) noexcept {
    return replace_process(std::strchr(file, '/') != nullptr ? file : nullptr,
                           [&] { return next().execvpe(file, words, variables); });
}

int fexecve(int file, char* const* words, char* const* variables) noexcept {
    return replace_process(nullptr, [&] { return next().fexecve(file, words, variables); });
}

int execveat(int folder, const char* path, char* const* words, char* const* variables,
             int flags) noexcept {
    return replace_process(nullptr,
                           [&] { return next().execveat(folder, path, words, variables, flags); });
}

SONDE_DEFINE_EXEC_VARIANTS

int unshare(int flags) noexcept {
    return unsharing(flags, [&] { return next().unshare(flags); });
}

int setns(int descriptor, int kinds) noexcept {
    return entering_namespaces(kinds, [&] { return next().setns(descriptor, kinds); });
}

int chroot(const char* path) noexcept {
    return changing_root([&] { return next().chroot(path); });
}

// libc's prctl and syscall are variadic. Arguments that the caller omits are whatever the registers
// hold.
[[gnu::visibility("default")]] int any_prctl(int operation, long a, long b, long c, long d) noexcept
    asm("interposed_prctl");
[[gnu::visibility("default")]] long any_syscall(long number, long a, long b, long c, long d, long e,
                                                long f) noexcept asm("interposed_syscall");

int any_prctl(int operation, long a, long b, long c, long d) noexcept {
    return static_cast<int>(guarded_call(SYS_prctl, {operation, a, b, c, d},
                                         [&] { return next().prctl(operation, a, b, c, d); }));
}

long any_syscall(long number, long a, long b, long c, long d, long e, long f) noexcept {
    switch (number) {
        case SYS_unshare:
        case SYS_setns:
        case SYS_chroot:
        case SYS_pivot_root:
        case SYS_landlock_restrict_self:
        case SYS_execve:
        case SYS_execveat:
        case SYS_exit_group:
        case SYS_sigaltstack:
        case SYS_prctl:
        case SYS_seccomp:
        case SYS_io_uring_setup:
        case SYS_io_uring_enter:
        case SYS_ppoll:
        case SYS_pselect6:
        case SYS_epoll_pwait:
        case SYS_epoll_pwait2:
        case SYS_rt_sigsuspend:
        case SYS_rt_sigaction: return special_call(number, a, b, c, d, e, f);
        default: return next().syscall(number, a, b, c, d, e, f);
    }
}

#define SONDE_CHANGE_IDS(name, parameters, ...)                            \
    int name parameters {                                                  \
        return alone_if(has_other_rights_than_worker(), "changed its ids", \
                        [&] { return next().name(__VA_ARGS__); });         \
    }
SONDE_CHANGE_IDS(setuid, (uid_t id) noexcept, id)
SONDE_CHANGE_IDS(seteuid, (uid_t id) noexcept, id)
SONDE_CHANGE_IDS(setreuid, (uid_t real, uid_t effective) noexcept, real, effective)
SONDE_CHANGE_IDS(setresuid, (uid_t real, uid_t effective, uid_t saved) noexcept, real, effective,
                 saved)
SONDE_CHANGE_IDS(setgid, (gid_t id) noexcept, id)
SONDE_CHANGE_IDS(setegid, (gid_t id) noexcept, id)
SONDE_CHANGE_IDS(setregid, (gid_t real, gid_t effective) noexcept, real, effective)
SONDE_CHANGE_IDS(setresgid, (gid_t real, gid_t effective, gid_t saved) noexcept, real, effective,
                 saved)
SONDE_CHANGE_IDS(setgroups, (size_t count, const gid_t* groups) noexcept, count, groups)
SONDE_CHANGE_IDS(initgroups, (const char* user, gid_t group), user, group)

}  // namespace entry
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

}  // namespace sonde::interposers
