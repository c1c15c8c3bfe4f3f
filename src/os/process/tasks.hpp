#pragma once

#include <optional>
#include <string>
#include <vector>

#include <set>
#include "base/units.hpp"

/// What the operating system tells anyone about its processes and threads.
namespace sonde::os {

struct TaskStatus {
    enum class State : uint8_t { kRunning, kWaiting, kUninterruptible, kStopped, kDead };

    std::string name;
    State state = State::kDead;
    uint32_t parent = 0;
    bool is_kernel_thread = false;
    /// Its parent gets no signal when it ends, as for the helper that a leak checker starts.
    bool is_helper = false;
    /// CPU time in the scheduler's ticks, and that of the children that it has waited for.
    Nanoseconds user = 0;
    Nanoseconds kernel = 0;
    Nanoseconds children_user = 0;
    Nanoseconds children_kernel = 0;
    /// Since the boot. With the id, it tells a task from a later one.
    Nanoseconds born = 0;
    uint64_t mapped_size = 0;
    /// Changes with an exec. 0 during one, and where we may not look.
    uint64_t image = 0;
    uint32_t cpu = 0;
    /// Signal 1 is the lowest bit.
    uint32_t blocked_signals = 0;
};

/// From the text of /proc/PID/stat.
std::optional<TaskStatus> parse_task_status(std::string_view text);
/// Nothing if it is gone. The times are the whole process's.
std::optional<TaskStatus> process_status(uint32_t pid);

/// Linux only: the CPU time of all its threads, which any user may read. For a thread on another
/// CPU it lags by up to a tick. Nothing once the process has been reaped.
std::optional<Nanoseconds> process_cpu_clock(uint32_t pid);
/// Linux only: whether another process or thread has been reaped. Asking is much faster than
/// failing to open its files in /proc.
bool is_gone(uint32_t pid);

/// Whose a task is, and who watches it.
struct TaskOwner {
    /// The process that it is a thread of.
    uint32_t pid = 0;
    uint32_t parent = 0;
    /// As the process itself sees them.
    uint32_t inner_pid = 0;
    uint32_t inner_tid = 0;
    uint32_t real_user = 0;
    uint32_t user = 0;
    uint32_t tracer = 0;
};
std::optional<TaskOwner> owner_of(uint32_t tid);

// These are sorted, and empty for a process that is gone.
std::vector<uint32_t> all_processes();
std::vector<uint32_t> threads_of(uint32_t pid);
std::vector<uint32_t> children_of(uint32_t pid);
/// The roots and their live descendants, each once. The calling process is left out of the latter.
std::vector<uint32_t> with_descendants(const std::vector<uint32_t>& roots);

/// Children that do Sonde's own work, and must not pass for a command's orphans. Not thread-safe.
std::set<uint32_t>& own_workers();

/// Linux only: whether our children go into another pid namespace, as after `unshare -p`. We can
/// then start no thread.
bool has_unshared_pids();

/// Its arguments, the program's name first.
std::vector<std::string> arguments_of(uint32_t pid);

}  // namespace sonde::os
