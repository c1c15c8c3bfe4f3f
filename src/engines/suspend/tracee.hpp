#pragma once

#include <sys/user.h>

#include "engines/suspend/debugger.hpp"

/// What ptrace shows of a thread, and undoing what being traced does to it. It differs by CPU.
namespace sonde::engines::suspend {

/// A stopped thread's registers.
class Tracee {
public:
    static std::optional<Tracee> of(uint32_t tid);
    Position position() const;

    /// Most calls start again after a stop by themselves. This makes the others, such as
    /// epoll_wait, do so too, unless a signal handler runs. False if the call has to fail. `signal`
    /// is the one that the thread stopped with, or 0.
    bool restart_interrupted_call(int signal, const std::optional<Position>& before);
    /// What that needs and the stop will destroy.
    static std::optional<Position> look_before_stop(ThreadId id);
    /// At the end of an exec, sets the thread up to exec `path`, which ends with its NUL.
    bool exec_again(std::string_view path);

    /// Whether the next three exist. They need the call's first argument.
    static constexpr bool kFinishesReads = unwind::kNativeCpu == object::Cpu::kAmd64;
    /// Whether the stop ended a read of /dev/zero or of random bytes, which programs take to be
    /// whole.
    bool was_read_cut_short() const;
    /// Sets the thread up to read the rest.
    void read_on() const;
    /// Puts these registers back, and adds what `after` says that the second read got.
    void finish_read(const Tracee* after);

private:
    /// Writes `code` and `path` into the process, and returns the arguments of execve.
    std::optional<std::array<uint64_t, 3>> prepare_exec(Address instruction, Address stack,
                                                        std::string_view path,
                                                        std::span<const std::byte> code) const;
    void store() const;

    uint32_t tid_ = 0;
    bool is_64_bit_ = true;
    user_regs_struct registers_{};
};

Position::Call kind_of_call(int64_t number);

/// From the text of /proc/PID/syscall. Nothing if the thread is running.
std::optional<Position> parse_waiting_position(std::string_view text);

/// For a thread that stopped at the end of an exec. If being traced has cost the new program its
/// privileges, has it exec again as soon as it is let go.
Result<> repeat_privileged_exec(uint32_t tid);

}  // namespace sonde::engines::suspend
