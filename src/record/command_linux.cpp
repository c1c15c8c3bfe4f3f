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

namespace sonde::record {
namespace {

constexpr int kNotFound = 127;
constexpr int kNotExecutable = 126;
constexpr std::string_view kNameCharacters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

[[noreturn]] void run_child(std::vector<std::string> words, File& gate, File& exec_error) {
    // The gate closes unopened if the recorder fails or dies first.
    if (auto go = read_up_to(gate, 1); !go || go->empty()) ::_exit(1);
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

std::vector<uint32_t> children_of(uint32_t pid) {
    std::vector<uint32_t> children;
    auto tasks = list_folder(format("/proc/{}/task", pid));
    for (const std::string& task : tasks ? *tasks : std::vector<std::string>()) {
        auto text = read_system_file(format("/proc/{}/task/{}/children", pid, task));
        std::string_view rest = text ? std::string_view(*text) : "";
        while (auto child = parse_number(take_word(rest)))
            children.push_back(static_cast<uint32_t>(*child));
    }
    return children;
}

}  // namespace

bool is_assignment(std::string_view word) {
    size_t end = word.find_first_not_of(kNameCharacters);
    return end != 0 && end < word.size() && word[end] == '=';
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

std::string join_words(std::span<const std::string> words) {
    std::string line;
    for (const std::string& word : words) {
        if (!line.empty()) line += ' ';
        auto is_plain = [](char c) {
            return kNameCharacters.find(c) != std::string_view::npos ||
                   std::string_view("+,-./:=@%").find(c) != std::string_view::npos;
        };
        if (!word.empty() && std::ranges::all_of(word, is_plain)) {
            line += word;
            continue;
        }
        line += '\'';
        for (char c : word) line += c == '\'' ? std::string("'\\''") : std::string(1, c);
        line += '\'';
    }
    return line;
}

Result<Command> Command::prepare(std::span<const std::string> words) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program == words.end()) return fail("there is no command to run");
    SONDE_ASSIGN(auto gate, make_pipe());
    SONDE_ASSIGN(auto exec_error, make_pipe());
    pid_t pid = ::fork();
    if (pid < 0) return system_error("cannot start a process", errno);
    if (pid == 0) {
        gate.second = {};
        run_child({words.begin(), words.end()}, gate.first, exec_error.second);
    }
    Command command;
    command.pid_ = pid;
    command.program_ = *program;
    command.gate_ = std::move(gate.second);
    command.exec_error_ = std::move(exec_error.first);
    return command;
}

Command::~Command() {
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
    int status = 0;
    rusage usage{};
    if (status_ || ::wait4(pid_, &status, flags, &usage) != pid_) return;
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    add_usage(times_, usage);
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
            rusage usage{};
            bool has_exited = ::wait4(static_cast<pid_t>(pid), nullptr, WNOHANG, &usage) > 0;
            has_exited ? add_usage(times_, usage) : running.push_back(pid);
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
    auto text = read_system_file(format("/proc/{}/stat", pid));
    if (!text) return {};
    // The name may hold anything. After it, utime, stime, cutime and cstime are words 12 to 15.
    std::string_view rest = std::string_view(*text).substr(text->rfind(')') + 1);
    for (int i = 0; i < 11; i++) take_word(rest);
    CpuTimes times;
    for (Nanoseconds* sum : {&times.user, &times.kernel, &times.user, &times.kernel}) {
        *sum += static_cast<Nanoseconds>(parse_number(take_word(rest)).value_or(0)) *
                (kSecond / ::sysconf(_SC_CLK_TCK));
    }
    return times;
}

void raise_descriptor_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace sonde::record
