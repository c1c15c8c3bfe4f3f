#if defined(__linux__)
#include <sys/prctl.h>
#endif
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "app/launch/command.hpp"
#include "app/launch/inheritance_posix.hpp"
#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"
#include "os/process/tasks.hpp"

namespace sonde::launch {
namespace {

/// The signal that has ended the command's last run, or 0. Nothing before a command has exited.
std::optional<int> last_fatal_signal;

/// The first file of that name in a folder of PATH that `access` allows, or empty.
std::string find_in_path(const char* name, int mode) {
    std::string folders = environment_variable("PATH");
    for (std::string_view rest = folders; !rest.empty();) {
        std::string path = format("{}/{}", take_until(rest, ':'), name);
        if (::access(path.c_str(), mode) == 0 && !is_folder(path)) return path;
    }
    return "";
}

[[noreturn]] void run_child(std::vector<std::string> words, File& gate, File& exec_error) {
    // Wait for `release`. The pipe closes without a byte if the recorder fails or dies first.
    if (auto go = read_up_to(gate, 1); !go || go->empty()) ::_exit(1);
    restore_inheritance();
    std::vector<char*> arguments;
    for (std::string& word : words) {
        if (arguments.empty() && is_assignment(word)) {
            ::putenv(word.data());
        } else {
            arguments.push_back(word.data());
        }
    }
    arguments.push_back(nullptr);
    bool is_bare_name = std::strchr(arguments[0], '/') == nullptr;
    // A shell sets this to the program that it starts.
    if (is_same_file(environment_variable("_"), own_program()))
        ::setenv("_", is_bare_name ? find_in_path(arguments[0], X_OK).c_str() : arguments[0], 1);
    ::execvp(arguments[0], arguments.data());
    int code = errno;
    // execvp says EACCES if any folder in PATH was closed to us, though no such program is in any.
    if (code == EACCES && is_bare_name && find_in_path(arguments[0], F_OK).empty()) code = ENOENT;
    Buffer report;
    append_fixed(report, code);
    std::ignore = exec_error.write(report);
    ::_exit(code == ENOENT ? kNotFound : kNotExecutable);
}

void add_usage(CpuTimes& times, const rusage& usage) {
    auto nanoseconds = [](timeval time) {
        return time.tv_sec * kSecond + Nanoseconds{time.tv_usec} * 1000;
    };
    times = {times.user + nanoseconds(usage.ru_utime), times.kernel + nanoseconds(usage.ru_stime)};
}

/// The wait status of a child that has exited. A ptrace stop is left for the engine to collect.
std::optional<int> reap_if_exited(uint32_t pid, int flags, CpuTimes& times) {
    siginfo_t info{};
    if (::waitid(P_PID, pid, &info, WEXITED | WNOWAIT | flags) != 0 || info.si_pid == 0 ||
        info.si_code == CLD_TRAPPED)
        return std::nullopt;
    int status = 0;
    rusage usage{};
    ::wait4(info.si_pid, &status, 0, &usage);
    add_usage(times, usage);
    return status;
}

/// Waits until `report` is readable. False if the child stops first, as for a Ctrl-Z just before
/// its exec, since whoever is to continue it may need us for that.
bool await_report(const File& report, int pid) {
    constexpr int kPollMilliseconds = 50;
    for (pollfd ready{report.descriptor(), POLLIN, 0}; ::poll(&ready, 1, kPollMilliseconds) <= 0;) {
        siginfo_t info{};
        ::waitid(P_PID, static_cast<id_t>(pid), &info, WSTOPPED | WNOHANG | WNOWAIT);
        if (info.si_pid != 0) return false;
    }
    return true;
}

/// The exit status of the command, if it has exited.
std::optional<int> reap_command(int pid, int flags, CpuTimes& times) {
    std::optional<int> status = reap_if_exited(static_cast<uint32_t>(pid), flags, times);
    if (!status) return std::nullopt;
    last_fatal_signal = WIFSIGNALED(*status) ? WTERMSIG(*status) : 0;
    return WIFSIGNALED(*status) ? status_after(WTERMSIG(*status)) : WEXITSTATUS(*status);
}

}  // namespace

using os::children_of;

struct Command::Child {
    File gate;
    File exec_error;
    /// The command, and any children that we inherited. Empty unless orphans are adopted.
    std::vector<uint32_t> own_children;
};

Result<Command> Command::prepare(std::span<const std::string> words,
                                 const std::string& /*library*/) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program == words.end()) return fail("there is no command to run");
    remember_inheritance();
    // Ctrl-\ is for the command: a JVM prints its threads and goes on.
    std::ignore = std::signal(SIGQUIT, SIG_IGN);
    Command command;
    command.words_ = {words.begin(), words.end()};
    command.program_ = *program;
    command.child_ = std::make_shared<Child>();
    SONDE_TRY(command.prepare_again());
    return command;
}

Result<> Command::prepare_again() {
    SONDE_ASSIGN(auto gate, make_pipe());
    SONDE_ASSIGN(auto exec_error, make_pipe());
    pid_t pid = fork_command();
    if (pid < 0) return system_error("cannot start a process", errno);
    if (pid == 0) {
        gate.second = {};
        run_child(words_, gate.first, exec_error.second);
    }
    std::ranges::replace(child_->own_children, static_cast<uint32_t>(pid_),
                         static_cast<uint32_t>(pid));
    pid_ = pid;
    status_.reset();
    child_->gate = std::move(gate.second);
    child_->exec_error = std::move(exec_error.first);
    return {};
}

void Command::cancel() {
    if (child_->gate.descriptor() < 0) return;
    child_->gate = {};
    if (!status_) status_ = reap_command(pid_, 0, times_);
}

Result<> Command::release() {
    SONDE_TRY(child_->gate.write(as_bytes("!")));
    child_->gate = {};
    if (!await_report(child_->exec_error, pid_)) return {};
    SONDE_ASSIGN(Buffer report, read_up_to(child_->exec_error, sizeof(int)));
    if (report.empty()) return {};
    if (!status_) status_ = reap_command(pid_, 0, times_);
    auto code = ByteReader(report).read<int>();
    if (code == ENOENT && program_.find('/') == std::string::npos)
        return fail("{}: command not found", program_);
    return system_error("cannot run " + program_, code);
}

void Command::adopt_orphans() {
#if defined(__linux__)
    if (::prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
        child_->own_children = children_of(static_cast<uint32_t>(::getpid()));
#endif
}

std::vector<uint32_t> Command::orphans() {
    if (child_->own_children.empty()) return {};
    std::vector<uint32_t> running;
    for (bool again = true; std::exchange(again, false);) {
        running.clear();
        for (uint32_t pid : children_of(static_cast<uint32_t>(::getpid()))) {
            if (std::ranges::count(child_->own_children, pid) != 0 ||
                os::own_workers().contains(pid))
                continue;
            bool has_exited = reap_if_exited(pid, WNOHANG, times_).has_value();
            if (!has_exited) running.push_back(pid);
            // It may have left orphans of its own since the list was read.
            again |= has_exited;
        }
    }
    return running;
}

std::optional<int> Command::status() {
    if (!status_) status_ = reap_command(pid_, WNOHANG, times_);
    return status_;
}

void send_signal(uint32_t pid, int signal) {
    // 0 would mean our whole process group. The kernel reports it for a pid that we cannot see.
    if (static_cast<pid_t>(pid) > 0) ::kill(static_cast<pid_t>(pid), signal);
}

int status_after(int signal) { return 128 + signal; }

void die_like_command(int status) {
    if (!last_fatal_signal) return;
    sigset_t fatal{};
    sigaddset(&fatal, SIGINT);
    if (int signal = *last_fatal_signal; signal != 0 && status == status_after(signal)) {
        constexpr rlimit kNoCore{};
        ::setrlimit(RLIMIT_CORE, &kNoCore);
#if defined(__linux__)
        // The limit does not hold where core files go to a program.
        ::prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
#endif
        std::ignore = std::signal(signal, SIG_DFL);
        sigaddset(&fatal, signal);
        ::kill(::getpid(), signal);
    }
    ::sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
}

}  // namespace sonde::launch
