// Finds out why a process cannot be profiled.
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "debugger/proc_debugger.hpp"
#include "os/clock.hpp"
#include "os/filter.hpp"

namespace sonde::debugger {
namespace {

Result<> about_attaching(uint32_t pid, const Result<>& status) {
    return status ? status : within("cannot attach to " + describe_process(pid), status.error());
}

uint64_t yama_scope() {
    auto text = read_system_file("/proc/sys/kernel/yama/ptrace_scope");
    std::string_view rest = text ? std::string_view(*text) : "";
    return parse_number(take_word(rest)).value_or(0);
}

bool is_in_state(uint32_t tid, os::TaskStatus::State state) {
    auto status = os::process_status(tid);
    return (status ? status->state : os::TaskStatus::State::kDead) == state;
}

/// Tries PTRACE_SEIZE from a temporary thread, since only a tracer's exit detaches a tracee without
/// stopping it. Returns 0 or errno, which is ESRCH if `tid` has exited.
int try_seizing(uint32_t tid) {
    using enum os::TaskStatus::State;
    bool was_stopped = is_in_state(tid, kStopped);
    int code = 0;
    pid_t tracer = 0;
    std::thread([&] {
        tracer = ::gettid();
        if (::ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) code = errno;
    }).join();
    for (std::optional<os::TaskOwner> owner;
         (owner = os::owner_of(tid)) && owner->tracer == static_cast<uint32_t>(tracer);)
        std::this_thread::yield();
    // A thread that job control had stopped wakes up, only to stop again.
    for (Nanoseconds end = monotonic_now() + kSecond;
         was_stopped && is_in_state(tid, kRunning) && monotonic_now() < end;)
        ::usleep(100);
    return code != 0 && is_in_state(tid, kDead) ? ESRCH : code;
}

Result<> probe_observing(uint32_t pid) {
    auto owner = os::owner_of(pid);
    auto status = os::process_status(pid);
    if (!owner || !status) {
        bool is_hidden = ::kill(static_cast<pid_t>(pid), 0) != 0 && errno == EPERM;
        return Error{is_hidden ? "it runs as another user. Try it with sudo"
                               : "there is no such process"};
    }
    if (owner->pid != pid) return fail("it is a thread. Its process is {}", owner->pid);
    if (pid == static_cast<uint32_t>(::getpid())) return Error{"it is Sonde itself"};
    if (status->state == os::TaskStatus::State::kDead && os::threads_of(pid).size() < 2)
        return Error{"it has exited"};
    if (auto maps = File::open(format("/proc/{}/maps", pid)); maps || maps.error().code != EACCES)
        return {};
    if (owner->user != ::geteuid() || owner->real_user != ::geteuid())
        return Error{"it runs as another user. Try it with sudo"};
    return Error{
        ::geteuid() == 0
            ? "we lack CAP_SYS_PTRACE. With Docker: docker run --cap-add SYS_PTRACE"
            : "it has privileges that we lack, or has made itself undumpable. Try it with sudo"};
}

Result<> check_filter() {
    if (is_ptrace_filtered()) {
        return fail(
            "a seccomp filter forbids ptrace. Allow that system call in the filter. With "
            "Docker: docker run --cap-add SYS_PTRACE");
    }
    return {};
}

Result<> probe_seizing(uint32_t pid) {
    SONDE_TRY(probe_observing(pid));
    int code = ESRCH;
    // The main thread may have exited, and so may every other listed thread by now.
    constexpr int kMostListings = 20;
    for (int listing = 0; listing < kMostListings && code == ESRCH; listing++) {
        for (uint32_t tid : os::threads_of(pid)) {
            if (auto owner = os::owner_of(tid); owner && owner->tracer != 0)
                return fail("it is already traced by {}", describe_process(owner->tracer));
            code = try_seizing(tid);
            if (code != ESRCH) break;
        }
    }
    if (code == 0) return {};
    SONDE_TRY(probe_observing(pid));
    if (code == ESRCH) return Error{"it is exiting"};
    if (auto status = os::process_status(pid); status && status->is_kernel_thread)
        return Error{"it is a kernel thread, which only perf can sample"};
    if (uint64_t scope = yama_scope(); scope != 0 && code == EPERM) {
        return Error{format("Yama shields it, as kernel.yama.ptrace_scope is {}. {}", scope,
                            scope >= 3
                                ? "Only a reboot lowers that"
                                : "Try it with sudo, or: sudo sysctl kernel.yama.ptrace_scope=0")};
    }
    return system_error(
        "ptrace is denied, perhaps by a security module such as SELinux or AppArmor", code);
}

}  // namespace

bool is_ptrace_filtered() {
    // No process has this pid, so any result but ESRCH comes from a seccomp filter.
    return !survives_filter(
        [] { return ::ptrace(PTRACE_SEIZE, INT32_MAX, 0, 0) != 0 && errno == ESRCH; });
}

Result<> check_observable(uint32_t pid) { return about_attaching(pid, probe_observing(pid)); }

Result<> check_stoppable(uint32_t pid) {
    SONDE_TRY(check_filter());
    return about_attaching(pid, probe_seizing(pid));
}

Result<> probe_stopping(uint32_t pid) {
    SONDE_TRY(check_filter());
    return probe_seizing(pid);
}

}  // namespace sonde::debugger
