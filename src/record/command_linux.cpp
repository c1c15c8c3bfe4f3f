#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/interned.hpp"
#include "record/command.hpp"
#include "trace/tasks.hpp"

namespace sonde::record {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotExecutable = 126;
constexpr std::string_view kNameCharacters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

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
        ::prctl(PR_SET_TIMERSLACK, timer_slack_, 0, 0, 0);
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
    long timer_slack_ = ::prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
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
    auto nanoseconds = [](timeval time) { return time.tv_sec * kSecond + time.tv_usec * 1000; };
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
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

using trace::children_of;

void remember_inheritance() { Inheritance::first(); }

bool is_assignment(std::string_view word) {
    size_t end = word.find_first_not_of(kNameCharacters);
    return end != 0 && end < word.size() && word[end] == '=';
}

bool settle_command(std::vector<std::string>& words) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program != words.end() && *program == "--") words.erase(program);
    return !std::ranges::all_of(words, is_assignment);
}

std::string_view value_for_command(std::span<const std::string> words, const std::string& name) {
    const char* inherited = std::getenv(name.c_str());
    std::string_view value = inherited != nullptr ? inherited : "";
    for (std::string_view word : words) {
        if (!is_assignment(word)) break;
        if (take_until(word, '=') == name) value = word;
    }
    return value;
}

Result<Command> Command::prepare(std::span<const std::string> words) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program == words.end()) return fail("there is no command to run");
    remember_inheritance();
    // Ctrl-\ is for the command: a JVM prints its threads and goes on.
    std::ignore = std::signal(SIGQUIT, SIG_IGN);
    Command command;
    command.words_ = {words.begin(), words.end()};
    command.program_ = *program;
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
    std::ranges::replace(own_children_, static_cast<uint32_t>(pid_), static_cast<uint32_t>(pid));
    pid_ = pid;
    status_.reset();
    gate_ = std::move(gate.second);
    exec_error_ = std::move(exec_error.first);
    return {};
}

Command::~Command() { cancel(); }

void Command::cancel() {
    if (gate_.descriptor() < 0) return;
    gate_ = {};
    reap(0);
}

Result<> Command::release() {
    SONDE_TRY(gate_.write(as_bytes("!")));
    gate_ = {};
    SONDE_ASSIGN(Buffer report, read_up_to(exec_error_, sizeof(int)));
    if (report.empty()) return {};
    reap(0);
    auto code = ByteReader(report).read<int>();
    if (code == ENOENT && program_.find('/') == std::string::npos)
        return fail("{}: command not found", program_);
    return system_error("cannot run " + program_, code);
}

void Command::reap(int flags) {
    if (!status_) status_ = reap_if_exited(static_cast<uint32_t>(pid_), flags, times_);
}

void Command::adopt_orphans() {
    if (::prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
        own_children_ = children_of(static_cast<uint32_t>(::getpid()));
}

std::vector<uint32_t> Command::orphans() {
    if (own_children_.empty()) return {};
    std::vector<uint32_t> running;
    for (bool again = true; std::exchange(again, false);) {
        running.clear();
        for (uint32_t pid : children_of(static_cast<uint32_t>(::getpid()))) {
            if (std::ranges::count(own_children_, pid) != 0) continue;
            bool has_exited = reap_if_exited(pid, WNOHANG, times_).has_value();
            if (!has_exited) running.push_back(pid);
            // It may have left orphans of its own since the list was read.
            again |= has_exited;
        }
    }
    return running;
}

std::optional<int> Command::status() {
    reap(WNOHANG);
    return status_;
}

std::vector<uint32_t> with_descendants(std::span<const uint32_t> roots) {
    Interned<uint32_t> pids;
    for (uint32_t pid : roots) pids.intern(pid);
    for (Index next = 0; next < pids.size(); next++) {
        for (uint32_t child : children_of(pids[next])) pids.intern(child);
    }
    return pids.release();
}

void send_signal(uint32_t pid, int signal) {
    // 0 would mean our whole process group. The kernel reports it for a pid that we cannot see.
    if (static_cast<pid_t>(pid) > 0) ::kill(static_cast<pid_t>(pid), signal);
}

CpuTimes cpu_times_of(uint32_t pid) {
    auto status = trace::process_status(pid);
    return status ? CpuTimes{status->user + status->children_user,
                             status->kernel + status->children_kernel}
                  : CpuTimes{};
}

void raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    // Root may go up to the system's limit, which is this by default.
    constexpr rlimit kMost{1 << 20, 1 << 20};
    if (limit.rlim_max < kMost.rlim_max && ::setrlimit(RLIMIT_NOFILE, &kMost) == 0) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace sonde::record
