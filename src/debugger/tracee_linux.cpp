#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>

#include "debugger/tracee.hpp"
#include "unwind/arch.hpp"

namespace sonde::debugger {
namespace {

using Call = Position::Call;

bool is_among(int64_t number, std::initializer_list<int64_t> numbers) {
    return std::ranges::find(numbers, number) != numbers.end();
}

bool is_transfer(int64_t number, std::span<const uint64_t> arguments) {
    if (number == SYS_recvfrom) return (arguments[3] & MSG_WAITALL) != 0;
    if (number == SYS_recvmsg) return (arguments[2] & MSG_WAITALL) != 0;
    return is_among(number, {SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
                             SYS_recvmmsg, SYS_sendfile, SYS_splice, SYS_vmsplice, SYS_close});
}

constinit std::atomic<const std::vector<uint32_t>*> traced_siblings = nullptr;

void reap_siblings(int /*signal*/) {
    int saved = errno;
    for (uint32_t tid : *traced_siblings.load()) {
        siginfo_t info{};
        if (::waitid(P_PID, tid, &info, WEXITED | __WALL | WNOHANG | WNOWAIT) == 0 && is_exit(info))
            ::waitid(P_PID, tid, &info, WEXITED | __WALL | WNOHANG);
    }
    errno = saved;
}

}  // namespace

bool peek_memory(uint32_t tid, Address address, std::span<std::byte> buffer) {
    for (size_t at = 0; at < buffer.size(); at += sizeof(long)) {
        errno = 0;
        long word = ::ptrace(PTRACE_PEEKDATA, tid, address + at, nullptr);
        if (errno != 0) return false;
        std::memcpy(&buffer[at], &word, std::min(sizeof word, buffer.size() - at));
    }
    return true;
}

bool poke_memory(uint32_t tid, Address address, std::span<const std::byte> bytes) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(long)) {
        long word = 0;
        std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
        if (::ptrace(PTRACE_POKEDATA, tid, address + at, word) != 0) return false;
    }
    return true;
}

int seize(ThreadId id, const std::vector<uint32_t>& siblings, bool stops_at_fork) {
    auto attempt = [&] {
        long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD |
                       (stops_at_fork ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
        return ::ptrace(PTRACE_SEIZE, id.tid, nullptr, options) == 0 ? 0 : errno;
    };
    if (siblings.empty()) return attempt();
    // PTRACE_SEIZE waits for an exec to finish, and the exec waits for us to reap the traced
    // threads that it killed. A SIGCHLD handler reaps them, to avoid that deadlock.
    traced_siblings = &siblings;
    struct sigaction action{};
    struct sigaction before{};
    action.sa_handler = reap_siblings;
    sigset_t child{};
    sigset_t mask{};
    ::sigaddset(&child, SIGCHLD);
    ::sigaction(SIGCHLD, &action, &before);
    ::sigprocmask(SIG_UNBLOCK, &child, &mask);
    reap_siblings(0);
    int code = attempt();
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    ::sigaction(SIGCHLD, &before, nullptr);
    return code;
}

Call kind_of_call(int64_t number) {
    if (number < 0) return Call::kNone;
#if defined(SYS_poll)
    if (is_among(number, {SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause})) return Call::kWait;
#endif
    return is_among(number,
                    {SYS_futex, SYS_futex_waitv, SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll,
                     SYS_pselect6, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_wait4, SYS_waitid,
                     SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_restart_syscall})
               ? Call::kWait
               : Call::kWork;
}

std::optional<Position> parse_waiting_position(std::string_view text) {
    // The call's number and six arguments, or only -1; then the stack pointer and the instruction.
    auto number = parse_number(take_word(text));
    std::vector<uint64_t> words;
    for (std::string_view word; (word = take_word(text)).starts_with("0x");)
        words.push_back(parse_number(word.substr(2), 16).value_or(0));
    if (words.size() != (number ? 8U : 2U) || words.back() == 0) return std::nullopt;
    Position position;
    if (number) {
        auto call = static_cast<int64_t>(*number);
        position.call_number = call;
        std::copy_n(words.begin(), position.arguments.size(), position.arguments.begin());
        position.call = is_transfer(call, words) ? Call::kTransfer : kind_of_call(call);
        // Set the argument registers: on x86-64, vfork keeps its return address in the first of
        // them.
        constexpr auto kArguments = unwind::kNativeCpu == journal::Cpu::kArm64
                                        ? std::array{0, 1, 2, 3, 4, 5}
                                        : std::array{5, 4, 1, 10, 8, 9};
        for (size_t i = 0; i < kArguments.size(); i++)
            position.registers.set(kArguments[i], words[i]);
    }
    position.registers.set(unwind::NativeArch::kRoles.stack_pointer, words[words.size() - 2]);
    position.registers.instruction = words.back();
    return position;
}

std::optional<std::array<uint64_t, 3>> Tracee::prepare_exec(Address instruction, Address stack,
                                                            std::string_view path,
                                                            std::span<const std::byte> code) const {
    if (instruction <= UINT16_MAX || stack <= UINT32_MAX) return std::nullopt;
    // The new stack holds argc, then argv, then the environment.
    auto count = static_cast<uint64_t>(::ptrace(PTRACE_PEEKDATA, tid_, stack, nullptr));
    Address name = stack - path.size() - sizeof(long);
    if (!poke_memory(tid_, name, std::as_bytes(std::span(path))) ||
        !poke_memory(tid_, instruction, code))
        return std::nullopt;
    return std::array<uint64_t, 3>{name, stack + sizeof(long), stack + (count + 2) * sizeof(long)};
}

Result<bool> repeat_privileged_exec(uint32_t tid) {
    std::string link = format("/proc/{}/exe", tid);
    struct stat status{};
    // A program that root traces keeps its privileges.
    if (::geteuid() == 0) return false;
    bool is_visible = ::stat(link.c_str(), &status) == 0;
    if (!is_visible && errno != EACCES) return false;
    if (is_visible && (status.st_mode & (S_ISUID | S_ISGID)) == 0 &&
        ::getxattr(link.c_str(), "security.capability", nullptr, 0) <= 0)
        return false;

    std::string path(PATH_MAX, '\0');
    ssize_t length = ::readlink(link.c_str(), path.data(), path.size() - 1);
    path.resize(static_cast<size_t>(std::max<ssize_t>(length, 0)) + 1);
    if (auto tracee = Tracee::of(tid); length > 0 && tracee && tracee->exec_again(path))
        return true;
    return fail(
        "{} started while it was being sampled. If it is setuid, it runs without its privileges",
        describe_process(tid));
}

}  // namespace sonde::debugger
