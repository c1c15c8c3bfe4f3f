#if defined(__linux__)
#include <sys/prctl.h>
#endif
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "record/command.hpp"
#include "trace/tasks.hpp"

namespace sonde::record {
namespace {

/// What Sonde was started with, and changes for itself.
class Inheritance {
public:
    static const Inheritance& first() {
        static const Inheritance kFirst;
        return kFirst;
    }
    void restore() const {
        for (size_t i = 0; i < kSignals.size(); i++)
            ::sigaction(kSignals[i], &actions_[i], nullptr);
        ::setrlimit(RLIMIT_NOFILE, &descriptors_);
#if defined(__linux__)
        ::prctl(PR_SET_TIMERSLACK, timer_slack_, 0, 0, 0);
#endif
        ::sigprocmask(SIG_SETMASK, &mask_, nullptr);
    }

private:
    Inheritance() {
        for (size_t i = 0; i < kSignals.size(); i++)
            ::sigaction(kSignals[i], nullptr, &actions_[i]);
        ::getrlimit(RLIMIT_NOFILE, &descriptors_);
        ::sigprocmask(SIG_SETMASK, nullptr, &mask_);
    }

    static constexpr std::array kSignals{SIGCHLD, SIGPIPE, SIGXFSZ, SIGQUIT};
    std::array<struct sigaction, kSignals.size()> actions_{};
    rlimit descriptors_{};
#if defined(__linux__)
    long timer_slack_ = ::prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
#endif
    sigset_t mask_{};
};

[[noreturn]] void run_child(std::vector<std::string> words, File& gate, File& exec_error) {
    // The gate closes unopened if the recorder fails or dies first.
    if (auto go = read_up_to(gate, 1); !go || go->empty()) ::_exit(1);
    Inheritance::first().restore();
    std::vector<char*> arguments;
    for (std::string& word : words) {
        if (arguments.empty() && is_assignment(word)) {
            ::putenv(word.data());
        } else {
            arguments.push_back(word.data());
        }
    }
    arguments.push_back(nullptr);
    ::execvp(arguments[0], arguments.data());
    int code = errno;
    // execvp says EACCES if any folder in PATH was closed to us, though no such program is in any.
    if (code == EACCES && std::strchr(arguments[0], '/') == nullptr) {
        const char* variable = std::getenv("PATH");
        code = ENOENT;
        for (std::string_view path = variable != nullptr ? variable : ""; !path.empty();) {
            if (::access(format("{}/{}", take_until(path, ':'), arguments[0]).c_str(), F_OK) == 0)
                code = EACCES;
        }
    }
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

/// The status of a child that has exited. A stop for a sample is not taken from the engine.
std::optional<int> reap_if_exited(uint32_t pid, int flags, CpuTimes& times) {
    siginfo_t info{};
    if (::waitid(P_PID, pid, &info, WEXITED | WNOWAIT | flags) != 0 || info.si_pid == 0 ||
        info.si_code == CLD_TRAPPED)
        return std::nullopt;
    int status = 0;
    rusage usage{};
    ::wait4(info.si_pid, &status, 0, &usage);
    add_usage(times, usage);
    return WIFSIGNALED(status) ? status_after(WTERMSIG(status)) : WEXITSTATUS(status);
}

}  // namespace

using trace::children_of;

struct Command::Child {
    File gate;
    File exec_error;
    /// The command, and any children that we inherited. Empty unless orphans are adopted.
    std::vector<uint32_t> own_children;
};

void remember_inheritance() { Inheritance::first(); }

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
    pid_t pid = ::fork();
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
    if (!status_) status_ = reap_if_exited(static_cast<uint32_t>(pid_), 0, times_);
}

Result<> Command::release() {
    SONDE_TRY(child_->gate.write(as_bytes("!")));
    child_->gate = {};
    SONDE_ASSIGN(Buffer report, read_up_to(child_->exec_error, sizeof(int)));
    if (report.empty()) return {};
    if (!status_) status_ = reap_if_exited(static_cast<uint32_t>(pid_), 0, times_);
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
                trace::own_workers().contains(pid))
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
    if (!status_) status_ = reap_if_exited(static_cast<uint32_t>(pid_), WNOHANG, times_);
    return status_;
}

void send_signal(uint32_t pid, int signal) {
    // 0 would mean our whole process group. The kernel reports it for a pid that we cannot see.
    if (static_cast<pid_t>(pid) > 0) ::kill(static_cast<pid_t>(pid), signal);
}

int status_after(int signal) { return 128 + signal; }

void raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    // Root may go up to the system's limit, which is this by default.
    constexpr rlimit kMost{1 << 20, 1 << 20};
    if (limit.rlim_max < kMost.rlim_max && ::setrlimit(RLIMIT_NOFILE, &kMost) == 0) return;
    limit.rlim_cur = limit.rlim_max;
    if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
    // macOS claims to have no limit, and refuses more than this.
    limit.rlim_cur = 10240;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace sonde::record
