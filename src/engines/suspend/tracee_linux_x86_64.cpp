#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "engines/suspend/tracee.hpp"
#include "unwind/x86_64/arch.hpp"

namespace sonde::engines::suspend {
namespace {

using Call = Position::Call;

// The kernel's own results for a call that is to start again: ERESTARTSYS to ERESTART_RESTARTBLOCK.
constexpr int64_t kFirstRestart = -512;
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kLastRestart = -516;
constexpr uint64_t kCallSize = 2;

bool is_among(int64_t number, std::initializer_list<int64_t> numbers) {
    return std::ranges::find(numbers, number) != numbers.end();
}

Call kind_of(int64_t number) {
    if (number < 0) return Call::kNone;
    return is_among(number, {SYS_futex, SYS_futex_waitv, SYS_nanosleep, SYS_clock_nanosleep,
                             SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_epoll_wait,
                             SYS_epoll_pwait, SYS_epoll_pwait2, SYS_wait4, SYS_waitid, SYS_pause,
                             SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_restart_syscall})
               ? Call::kWait
               : Call::kWork;
}

bool is_transfer(int64_t number, std::span<const uint64_t> arguments) {
    if (number == SYS_recvfrom) return (arguments[3] & MSG_WAITALL) != 0;
    if (number == SYS_recvmsg) return (arguments[2] & MSG_WAITALL) != 0;
    return is_among(number, {SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
                             SYS_recvmmsg, SYS_sendfile, SYS_splice, SYS_vmsplice, SYS_close});
}

bool is_endless_device(uint32_t tid, uint64_t descriptor) {
    struct stat status{};
    // Those of /dev/zero, /dev/full, /dev/random and /dev/urandom.
    return ::stat(format("/proc/{}/fd/{}", tid, static_cast<int>(descriptor)).c_str(), &status) ==
               0 &&
           S_ISCHR(status.st_mode) && major(status.st_rdev) == 1 &&
           is_among(minor(status.st_rdev), {5, 7, 8, 9});
}

bool poke(uint32_t tid, Address address, std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(long)) {
        long word = 0;
        std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
        if (::ptrace(PTRACE_POKEDATA, tid, address + at, word) != 0) return false;
    }
    return true;
}

}  // namespace

std::optional<Tracee> Tracee::of(uint32_t tid) {
    Tracee tracee;
    tracee.tid_ = tid;
    if (::ptrace(PTRACE_GETREGS, tid, nullptr, &tracee.registers_) != 0) return std::nullopt;
    return tracee;
}

bool Tracee::is_64_bit() const {
    constexpr uint64_t kCompatibleCode = 0x23;
    return registers_.cs != kCompatibleCode;
}

void Tracee::store() const { ::ptrace(PTRACE_SETREGS, tid_, nullptr, &registers_); }

Position Tracee::position() const {
    const user_regs_struct& r = registers_;
    Position position{.call = kind_of(static_cast<int64_t>(r.orig_rax)),
                      .is_supported = is_64_bit()};
    auto result = static_cast<int64_t>(r.rax);
    if (position.call != Call::kNone && result <= kFirstRestart && result >= kLastRestart)
        position.call = Call::kInterrupted;
    size_t dwarf_number = 0;
    for (uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                           r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip})
        position.registers.set(dwarf_number++, value);
    position.registers.instruction = r.rip;
    return position;
}

void Tracee::restart_interrupted_call() {
    constexpr int64_t kCompatibleClose = 6;
    auto number = static_cast<int64_t>(registers_.orig_rax);
    int64_t result =
        is_64_bit() ? static_cast<int64_t>(registers_.rax) : static_cast<int32_t>(registers_.rax);
    // An interrupted close has closed the descriptor, which may be another thread's by now.
    if (number < 0 || result != -EINTR || number == (is_64_bit() ? SYS_close : kCompatibleClose))
        return;
    registers_.rax = static_cast<uint64_t>(kRestartUnlessHandled);
    store();
}

bool Tracee::was_read_cut_short() const {
    // The kernel never reads more at once.
    constexpr uint64_t kLargestRead = 0x7ffff000;
    const user_regs_struct& r = registers_;
    if (!is_64_bit() || r.rax == 0 || r.rax >= kLargestRead) return false;
    if (r.orig_rax == SYS_getrandom) return r.rax < r.rsi;
    return (r.orig_rax == SYS_read || r.orig_rax == SYS_pread64) && r.rax < r.rdx &&
           is_endless_device(tid_, r.rdi);
}

void Tracee::read_on() const {
    Tracee next = *this;
    user_regs_struct& r = next.registers_;
    bool has_descriptor = r.orig_rax != SYS_getrandom;
    (has_descriptor ? r.rsi : r.rdi) += r.rax;
    (has_descriptor ? r.rdx : r.rsi) -= r.rax;
    r.rax = std::exchange(r.orig_rax, UINT64_MAX);
    r.rip -= kCallSize;
    next.store();
}

void Tracee::finish_read(const Tracee* after) {
    if (after != nullptr && static_cast<int64_t>(after->registers_.rax) > 0)
        registers_.rax += after->registers_.rax;
    store();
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
        position.call = is_transfer(call, words) ? Call::kTransfer : kind_of(call);
        // vfork keeps its return address in the first.
        constexpr std::array<size_t, 6> kArguments{5, 4, 1, 10, 8, 9};
        for (size_t i = 0; i < kArguments.size(); i++)
            position.registers.set(kArguments[i], words[i]);
    }
    position.registers.set(unwind::Amd64::kRoles.stack_pointer, words[words.size() - 2]);
    position.registers.instruction = words.back();
    return position;
}

Result<> repeat_privileged_exec(uint32_t tid) {
    // mov eax, SYS_execve; syscall; mov edi, 126; mov eax, SYS_exit_group; syscall
    using namespace std::string_view_literals;
    constexpr auto kCode = "\xb8\x3b\0\0\0\x0f\x05\xbf\x7e\0\0\0\xb8\xe7\0\0\0\x0f\x05"sv;
    std::string link = format("/proc/{}/exe", tid);
    struct stat status{};
    // What a privileged tracer watches keeps its privileges.
    if (::geteuid() == 0) return {};
    bool is_visible = ::stat(link.c_str(), &status) == 0;
    if (!is_visible && errno != EACCES) return {};
    if (is_visible && (status.st_mode & (S_ISUID | S_ISGID)) == 0 &&
        ::getxattr(link.c_str(), "security.capability", nullptr, 0) <= 0)
        return {};

    std::string path(PATH_MAX, '\0');
    ssize_t length = ::readlink(link.c_str(), path.data(), path.size() - 1);
    user_regs_struct r{};
    if (length > 0 && ::ptrace(PTRACE_GETREGS, tid, nullptr, &r) == 0 && r.rip > UINT16_MAX &&
        r.rsp > UINT32_MAX) {
        path.resize(static_cast<size_t>(length) + 1);
        // The new stack holds the count of arguments, then those and the environment.
        auto count = static_cast<uint64_t>(::ptrace(PTRACE_PEEKDATA, tid, r.rsp, nullptr));
        r.rdi = r.rsp - path.size() - sizeof(long);
        r.rsi = r.rsp + sizeof(long);
        r.rdx = r.rsi + (count + 1) * sizeof(long);
        if (poke(tid, r.rdi, path) && poke(tid, r.rip, kCode) &&
            ::ptrace(PTRACE_SETREGS, tid, nullptr, &r) == 0)
            return {};
    }
    return fail(
        "{} started while it was being sampled. If it is setuid, it runs without its privileges",
        describe_process(tid));
}

}  // namespace sonde::engines::suspend
