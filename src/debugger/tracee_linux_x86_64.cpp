#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <cerrno>

#include "debugger/tracee.hpp"

namespace sonde::debugger {
namespace {

// The kernel's own results for a call that is to start again: ERESTARTSYS to ERESTART_RESTARTBLOCK.
constexpr int64_t kFirstRestart = -512;
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kLastRestart = -516;

}  // namespace

std::optional<Tracee> Tracee::of(uint32_t tid) {
    Tracee tracee;
    tracee.tid_ = tid;
    if (::ptrace(PTRACE_GETREGS, tid, nullptr, &tracee.registers_) != 0) return std::nullopt;
    constexpr uint64_t kCompatibleCode = 0x23;
    tracee.is_64_bit_ = tracee.registers_.cs != kCompatibleCode;
    return tracee;
}

std::optional<Position> Tracee::peek_before_stop(ThreadId /*id*/) { return std::nullopt; }

void Tracee::store() const { ::ptrace(PTRACE_SETREGS, tid_, nullptr, &registers_); }

Position Tracee::position() const {
    const user_regs_struct& r = registers_;
    Position position{.call = kind_of_call(static_cast<int64_t>(r.orig_rax)),
                      .is_supported = is_64_bit_};
    auto result = static_cast<int64_t>(r.rax);
    if (position.call != Position::Call::kNone && result <= kFirstRestart && result >= kLastRestart)
        position.call = Position::Call::kInterrupted;
    size_t dwarf_number = 0;
    for (uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                           r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip})
        position.registers.set(dwarf_number++, value);
    position.registers.instruction = r.rip;
    return position;
}

bool Tracee::restart_interrupted_call(int /*signal*/, const std::optional<Position>& /*before*/) {
    constexpr int64_t kCompatibleClose = 6;
    auto number = static_cast<int64_t>(registers_.orig_rax);
    int64_t result =
        is_64_bit_ ? static_cast<int64_t>(registers_.rax) : static_cast<int32_t>(registers_.rax);
    // An interrupted close has closed the descriptor, which may be another thread's by now.
    if (number < 0 || result != -EINTR || number == (is_64_bit_ ? SYS_close : kCompatibleClose))
        return true;
    registers_.rax = static_cast<uint64_t>(kRestartUnlessHandled);
    store();
    return true;
}

bool Tracee::exec_again(std::string_view path) {
    // mov eax, SYS_execve; syscall; mov edi, 126; mov eax, SYS_exit_group; syscall
    using namespace std::string_view_literals;
    constexpr auto kCode = "\xb8\x3b\0\0\0\x0f\x05\xbf\x7e\0\0\0\xb8\xe7\0\0\0\x0f\x05"sv;
    user_regs_struct& r = registers_;
    auto arguments = prepare_exec(r.rip, r.rsp, path, std::as_bytes(std::span(kCode)));
    if (!arguments) return false;
    r.rdi = (*arguments)[0];
    r.rsi = (*arguments)[1];
    r.rdx = (*arguments)[2];
    store();
    return true;
}

}  // namespace sonde::debugger
