#pragma once

#include <memory>
#include <optional>

#include "app/launch/inheritance.hpp"
#include "base/arguments.hpp"
#include "os/files/file.hpp"

namespace sonde::launch {

// The exit statuses that a shell gives when it cannot run a command.
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

/// Time on a CPU, split as the scheduler accounts it.
struct CpuTimes {
    Nanoseconds user = 0;
    Nanoseconds kernel = 0;
};

/// The program being recorded: a child that waits just before its exec until it is released.
/// It keeps our standard streams, terminal, signal dispositions and limits.
class Command {
public:
    /// Leading words of the form VAR=value go into the environment. On Windows the child is made to
    /// load `library`.
    static Result<Command> prepare(std::span<const std::string> words,
                                   const std::string& library = {});
    Command(Command&&) = default;
    Command& operator=(Command&&) = delete;
    /// A child that was never released exits; one that was is left running.
    ~Command() {
        if (child_) cancel();
    }

    /// On Windows, 0 if `release` is going to fail.
    int pid() const { return pid_; }
    const std::string& program() const { return program_; }
    std::span<const std::string> words() const { return words_; }

    /// Prepares a new child for the same command line, once the previous one has exited.
    Result<> prepare_again();
    /// Lets the child exec. Fails if the exec does, and then `status` is 127 or 126 as in a shell.
    Result<> release();
    /// Has a child that was never released exit with 1.
    void cancel();
    /// Its exit status once it has exited: 128+N for signal N. Does not wait.
    std::optional<int> status();
    /// Has processes that outlive their parent become our children, for an engine that cannot see
    /// them by itself. That changes what their `getppid` returns. Call it before `release`.
    void adopt_orphans();
    /// The adopted orphans that are still running. Reaps those that have exited.
    std::vector<uint32_t> orphans();
    /// The CPU time of the command, the children that it waited for and the adopted orphans, once
    /// they have exited.
    CpuTimes times() const { return times_; }

private:
    /// The state that is specific to the operating system.
    struct Child;

    Command() = default;

    int pid_ = 0;
    std::vector<std::string> words_;
    std::string program_;
    std::shared_ptr<Child> child_;
    std::optional<int> status_;
    CpuTimes times_;
};

/// Removes a "--" after the assignments. False if the words name no program.
bool settle_command(std::vector<std::string>& words);

/// On Windows, any signal terminates the process.
void send_signal(uint32_t pid, int signal);
/// The exit status of a process that a signal has ended.
int status_after(int signal);
/// The CPU time of a live process and the children that it has waited for.
CpuTimes cpu_times_of(uint32_t pid);
/// Call it last, with the status that Sonde is about to exit with. If that stands for the signal
/// that ended a command, or a Ctrl-C has come too late for the command, Sonde dies of that signal,
/// and leaves no core file. A shell then acts as it does without Sonde.
void die_like_command(int status);

}  // namespace sonde::launch
