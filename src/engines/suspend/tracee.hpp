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
    /// epoll_wait, do so too, unless a signal handler runs.
    void restart_interrupted_call();

    /// Whether the stop ended a read of /dev/zero or of random bytes, which programs take to be
    /// whole.
    bool was_read_cut_short() const;
    /// Sets the thread up to read the rest.
    void read_on() const;
    /// Puts these registers back, and adds what `after` says that the second read got.
    void finish_read(const Tracee* after);

private:
    bool is_64_bit() const;
    void store() const;

    uint32_t tid_ = 0;
    user_regs_struct registers_{};
};

/// From the text of /proc/PID/syscall. Nothing if the thread is running.
std::optional<Position> parse_waiting_position(std::string_view text);

/// For a thread that stopped at the end of an exec. If being traced has cost the new program its
/// privileges, has it exec again as soon as it is let go.
Result<> repeat_privileged_exec(uint32_t tid);

}  // namespace sonde::engines::suspend
