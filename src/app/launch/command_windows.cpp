#include <algorithm>
#include <cerrno>

#include "app/launch/command.hpp"
#include "app/launch/launch_line.hpp"
#include "os/process/process_windows.hpp"

namespace sonde::launch {

using namespace windows;

struct Command::Child {
    std::string library;
    /// Holds the main thread's handle until the child is released.
    windows::Child started;
    /// Why the child could not be started.
    Error failure;
    Job job;
};

namespace {

constexpr DWORD kElevationRequired = 740;

Result<windows::Child> start_suspended(std::span<const std::string> words) {
    SONDE_ASSIGN(LaunchLine launch, LaunchLine::of(words));
    STARTUPINFOW startup{.cb = sizeof startup,
                         .dwFlags = STARTF_USESTDHANDLES,
                         .hStdInput = ::GetStdHandle(STD_INPUT_HANDLE),
                         .hStdOutput = ::GetStdHandle(STD_OUTPUT_HANDLE),
                         .hStdError = ::GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION made{};
    SONDE_ASSIGN(Handle token, unelevated_token());
    auto create = [&](auto function, auto... first) {
        return function(first..., launch.program.c_str(), launch.line.data(), nullptr, nullptr,
                        TRUE, CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT,
                        launch.variables.data(), nullptr, &startup, &made);
    };
    if ((token ? create(::CreateProcessAsUserW, native(token)) : create(::CreateProcessW)) == 0) {
        if (::GetLastError() == kElevationRequired)
            return fail("{} wants to be elevated. Start it yourself, and record it with -p",
                        narrow(launch.program));
        if (::GetLastError() == ERROR_BAD_EXE_FORMAT)
            return fail("cannot run {}: it is no program for Windows", narrow(launch.program));
        return failed("run", narrow(launch.program));
    }
    return windows::Child{made.dwProcessId, own(made.hProcess), own(made.hThread)};
}

}  // namespace

Result<Command> Command::prepare(std::span<const std::string> words, const std::string& library) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program == words.end()) return fail("there is no command to run");
    Command command;
    command.words_ = {words.begin(), words.end()};
    command.program_ = *program;
    command.child_ = std::make_shared<Child>(Child{library});
    SONDE_TRY(command.prepare_again());
    return command;
}

Result<> Command::prepare_again() {
    pid_ = 0;
    status_.reset();
    auto started = start_suspended(words_);
    if (!started) {
        child_->failure = started.error();
        return {};
    }
    child_->started = *std::move(started);
    pid_ = static_cast<int>(child_->started.pid);
    HANDLE process = native(child_->started.process);
    // If the process cannot join the job, the engine reports that.
    std::ignore = child_->job.add(process);
    if (child_->library.empty()) return {};
    return load_into(process, native(child_->started.thread), child_->library);
}

void Command::cancel() {
    if (pid_ != 0 && !child_->started.thread) return;
    if (pid_ != 0) ::TerminateProcess(native(child_->started.process), 1);
    child_->started.thread = {};
    status_ = status_.value_or(1);
}

Result<> Command::release() {
    if (pid_ == 0) {
        status_ = child_->failure.code == ENOENT ? kNotFound : kNotExecutable;
        return child_->failure;
    }
    ::ResumeThread(native(std::exchange(child_->started.thread, {})));
    return {};
}

std::optional<int> Command::status() {
    HANDLE process = native(child_->started.process);
    if (DWORD code = 0;
        !status_ && has_ended(process) && ::GetExitCodeProcess(process, &code) != 0) {
        status_ = static_cast<int>(code);
        CpuTimes used = cpu_times_of(child_->started.pid);
        times_ = {times_.user + used.user, times_.kernel + used.kernel};
    }
    return status_;
}

// The job object already contains all descendants.
void Command::adopt_orphans() {}

std::vector<uint32_t> Command::orphans() {
    // The job's totals include live processes, so subtract those.
    auto [user, kernel] = child_->job.cpu_times();
    std::vector<uint32_t> pids = child_->job.pids();
    for (uint32_t pid : pids) {
        CpuTimes live = cpu_times_of(pid);
        user -= live.user;
        kernel -= live.kernel;
    }
    if (status() && user + kernel > times_.user + times_.kernel) times_ = {user, kernel};
    std::erase(pids, static_cast<uint32_t>(pid_));
    return pids;
}

void send_signal(uint32_t pid, int signal) {
    ::TerminateProcess(native(own(::OpenProcess(PROCESS_TERMINATE, FALSE, pid))),
                       static_cast<UINT>(status_after(signal)));
}

int status_after(int /*signal*/) { return static_cast<int>(STATUS_CONTROL_C_EXIT); }

// Windows has no death by signal, so the exit status says everything.
void die_like_command(int /*status*/) {}

}  // namespace sonde::launch
