// On arm64, the kernel forgets that a thread was in a system call before the tracer sees the stop.
// If the call is to restart, the pc has already been moved back. Otherwise the result has
// overwritten the first argument, so the call can be repeated only if that argument is known from
// elsewhere.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "debugger/tracee.hpp"
#include "os/files/file.hpp"
#include "unwind/aarch64/instruction.hpp"
#include "unwind/arch.hpp"

namespace sonde::debugger {
namespace {

using unwind::aarch64::Instruction;

constexpr size_t kCallNumber = 8;

/// The descriptor of the process's epoll instance, if it has just one.
std::optional<uint64_t> only_epoll(uint32_t tid) {
    constexpr size_t kMostDescriptors = 1024;
    std::string folder = format("/proc/{}/fd", tid);
    auto names = list_folder(folder);
    std::optional<uint64_t> found;
    if (!names || names->size() > kMostDescriptors) return found;
    for (const std::string& name : *names) {
        std::array<char, 32> link{};
        if (::readlink(join_path(folder, name).c_str(), link.data(), link.size() - 1) <= 0 ||
            std::string_view(link.data()) != "anon_inode:[eventpoll]")
            continue;
        if (found) return std::nullopt;
        found = parse_number(name);
    }
    return found;
}

/// Whether a signal handler is about to run, in which case EINTR is the correct result.
bool awaits_handler(uint32_t tid, int signal) {
    auto status = read_system_file(format("/proc/{}/status", tid));
    if (!status) return true;
    auto signals = [&](std::string_view name) {
        std::string_view text = *status;
        text.remove_prefix(std::min(text.find(name), text.size()));
        take_word(text);
        return parse_number(take_word(text), 16).value_or(0);
    };
    uint64_t pending = (signals("\nSigPnd:") | signals("\nShdPnd:")) & ~signals("\nSigBlk:");
    if (signal != 0) pending |= uint64_t{1} << (signal - 1);
    return (pending & signals("\nSigCgt:")) != 0;
}

}  // namespace

std::optional<Tracee> Tracee::of(uint32_t tid) {
    Tracee tracee;
    tracee.tid_ = tid;
    iovec destination{&tracee.registers_, sizeof tracee.registers_};
    if (::ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &destination) != 0) return std::nullopt;
    tracee.is_64_bit_ = destination.iov_len == sizeof tracee.registers_;
    return tracee;
}

void Tracee::store() const {
    user_regs_struct copy = registers_;
    iovec whole{&copy, sizeof copy};
    ::ptrace(PTRACE_SETREGSET, tid_, NT_PRSTATUS, &whole);
}

std::optional<Position> Tracee::peek_before_stop(ThreadId id) {
    auto text = read_system_file(format("/proc/{}/task/{}/syscall", id.pid, id.tid));
    return text ? parse_waiting_position(*text) : std::nullopt;
}

Position Tracee::position() const {
    const user_regs_struct& r = registers_;
    Position position{.is_supported = is_64_bit_};
    // A 32-bit thread has 16 registers of half the size, and the last is its pc.
    position.registers.instruction = is_64_bit_ ? r.pc : r.regs[7] >> 32;
    if (!is_64_bit_) return position;
    for (size_t number = 0; number < std::size(r.regs); number++)
        position.registers.set(number, r.regs[number]);
    position.registers.set(unwind::Arm64::kRoles.stack_pointer, r.sp);
    auto both =
        static_cast<uint64_t>(::ptrace(PTRACE_PEEKTEXT, tid_, r.pc - Instruction::kSize, nullptr));
    if (static_cast<uint32_t>(both) == Instruction::kSystemCall) {
        position.call = kind_of_call(static_cast<int64_t>(r.regs[kCallNumber]));
    } else if (both >> 32 == Instruction::kSystemCall && r.regs[kCallNumber] != SYS_rt_sigreturn) {
        // Report the pc that the thread has while blocked: just after the system call instruction.
        position.call = Position::Call::kInterrupted;
        position.registers.instruction += Instruction::kSize;
    }
    return position;
}

bool Tracee::restart_interrupted_call(int signal, const std::optional<Position>& before) {
    user_regs_struct& r = registers_;
    uint64_t number = r.regs[kCallNumber];
    // An interrupted close has closed the descriptor, which may be another thread's by now.
    if (!is_64_bit_ || static_cast<int64_t>(r.regs[0]) != -EINTR || number == SYS_close)
        return true;
    Position now = position();
    if (now.call == Position::Call::kNone || now.call == Position::Call::kInterrupted ||
        awaits_handler(tid_, signal))
        return true;
    bool was_in_it = before && before->registers.instruction == r.pc;
    for (size_t same : {1, 2, 3, 4, 5, 31})
        was_in_it = was_in_it && before->registers.get(same) == now.registers.get(same);
    // A caller that passes a signal mask relies on EINTR to learn that a handler has run.
    bool is_plain_epoll =
        (number == SYS_epoll_pwait || number == SYS_epoll_pwait2) && r.regs[4] == 0;
    auto first = was_in_it        ? before->registers.get(0)
                 : is_plain_epoll ? only_epoll(tid_)
                                  : std::nullopt;
    if (!first) return false;
    r.regs[0] = *first;
    r.pc -= Instruction::kSize;
    store();
    return true;
}

bool Tracee::exec_again(std::string_view path) {
    // The exec that is ending will still put its result into x0.
    constexpr std::array<uint32_t, 6> kCode{0xaa0303e0,  // mov x0, x3
                                            0xd2801ba8,  // mov x8, #SYS_execve
                                            Instruction::kSystemCall,
                                            0xd2800fc0,  // mov x0, #126
                                            0xd2800bc8,  // mov x8, #SYS_exit_group
                                            Instruction::kSystemCall};
    user_regs_struct& r = registers_;
    auto arguments =
        is_64_bit_ ? prepare_exec(r.pc, r.sp, path, std::as_bytes(std::span(kCode))) : std::nullopt;
    if (!arguments) return false;
    r.regs[3] = (*arguments)[0];
    r.regs[1] = (*arguments)[1];
    r.regs[2] = (*arguments)[2];
    store();
    return true;
}

}  // namespace sonde::debugger
