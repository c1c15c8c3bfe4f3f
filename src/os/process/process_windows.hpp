#pragma once

#include "os/windows.hpp"

/// Starting processes, and keeping track of them.
namespace sonde::windows {

/// What the C runtime splits into `words` again.
std::string command_line(std::span<const std::string> words);

struct Child {
    uint32_t pid = 0;
    Handle process;
    Handle thread;
};

/// It inherits no handle, and has no window. `program` is not searched for.
Result<Child> start_apart(const std::string& program, const std::string& line);

/// Has a process that was created suspended load `library` on its main `thread`, just before its
/// entry point.
Result<> load_into(HANDLE process, HANDLE thread, const std::string& library);

/// A process and all that it starts, whose lives it does not affect.
class Job {
public:
    Job();
    Result<> add(HANDLE process) const;
    /// The processes that are still running.
    std::vector<uint32_t> pids() const;
    /// In user mode and in the kernel, of the dead too.
    std::pair<Nanoseconds, Nanoseconds> cpu_times() const;

private:
    Handle handle_;
};

}  // namespace sonde::windows
