#pragma once

#include <sys/user.h>

#include <csignal>

#include "debugger/debugger.hpp"

/// Reading a thread's state through ptrace, and undoing the side effects of tracing. Each CPU
/// architecture has its own implementation.
namespace sonde::debugger {

/// A stopped thread's registers.
class Tracee {
public:
    static std::optional<Tracee> of(uint32_t tid);
    Position position() const;

    /// The kernel restarts most system calls after a ptrace stop. This also restarts the others,
    /// such as epoll_wait, unless a signal handler runs. False if the call has to fail with EINTR.
    /// `signal` is the signal that the thread stopped with, or 0.
    bool restart_interrupted_call(int signal, const std::optional<Position>& before);
    /// Reads the arguments that `restart_interrupted_call` needs and that the stop will overwrite.
    static std::optional<Position> peek_before_stop(ThreadId id);
    /// At the end of an exec, sets the thread up to exec `path`, which ends with its NUL.
    bool exec_again(std::string_view path);

    uint32_t tid() const { return tid_; }
    bool is_64_bit() const { return is_64_bit_; }
    user_regs_struct& registers() { return registers_; }
    /// Gives the thread these registers.
    void store() const;

private:
    /// Writes `code` and `path` into the process, and returns the arguments of execve.
    std::optional<std::array<uint64_t, 3>> prepare_exec(Address instruction, Address stack,
                                                        std::string_view path,
                                                        std::span<const std::byte> code) const;

    uint32_t tid_ = 0;
    bool is_64_bit_ = true;
    user_regs_struct registers_{};
};

/// These read and write a stopped thread's memory, including its code, in whole words.
bool peek_memory(uint32_t tid, Address address, std::span<std::byte> buffer);
bool poke_memory(uint32_t tid, Address address, std::span<const std::byte> bytes);

/// Whether a result of waitid reports an exit.
inline bool is_exit(const siginfo_t& info) {
    return info.si_pid != 0 &&
           (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED);
}

/// A stop at a system call reports this signal.
constexpr int kCallStop = SIGTRAP | 0x80;

/// Begins to trace `id` without stopping it, and returns 0 or errno. `siblings` are the other
/// traced threads of its process, except the main thread.
int seize(ThreadId id, const std::vector<uint32_t>& siblings, bool stops_at_fork = false);

Position::Call kind_of_call(int64_t number);

/// From the text of /proc/PID/syscall. Nothing if the thread is running.
std::optional<Position> parse_waiting_position(std::string_view text);

/// Call at the ptrace stop that ends an exec. If tracing has cost the new program its setuid
/// privileges or file capabilities, makes the thread repeat the exec once it is detached, and
/// returns true.
Result<bool> repeat_privileged_exec(uint32_t tid);

}  // namespace sonde::debugger
