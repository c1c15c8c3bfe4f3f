#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "app/launch/command.hpp"
#include "app/launch/signals/job_control.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"

namespace sonde::launch {
namespace {

void (*stop_listener)(bool is_stopping) = nullptr;

/// Empty if the process is gone.
std::string read_process_file(pid_t pid, std::string_view name) {
    auto text = read_system_file(format("/proc/{}/{}", pid, name));
    return text ? *std::move(text) : "";
}

/// What /proc/PID/status says about a stop.
struct StopStatus {
    explicit StopStatus(pid_t pid) {
        std::string text = read_process_file(pid, "status");
        for (std::string_view rest = text; !rest.empty();) {
            std::string_view value = take_until(rest, '\n');
            std::string_view key = take_until(value, ':');
            value = trimmed(value);
            if (key == "State") is_stopped = value.starts_with('T');
            if (key == "State") is_trapped = value.starts_with('t');
            if (key == "TracerPid") tracer = static_cast<uint32_t>(parse_number(value).value_or(0));
            if (key == "voluntary_ctxt_switches") switches = parse_number(value).value_or(0);
            if (key == "ShdPnd")
                is_continued = (parse_number(value, 16).value_or(0) >> (SIGCONT - 1) & 1) != 0;
        }
    }

    bool is_stopped = false;
    /// Stopped for a tracer. A traced process shows a job-control stop in this way too.
    bool is_trapped = false;
    /// SIGCONT is pending.
    bool is_continued = false;
    uint32_t tracer = 0;
    uint64_t switches = 0;
};

/// The signal that has stopped a process, or 0. Linux tells it from 5.17, as the "exit code".
int stop_signal_in_proc(pid_t pid) {
    constexpr int kFieldsAfterName = 50;
    std::string text = read_process_file(pid, "stat");
    std::string_view rest = std::string_view(text).substr(text.rfind(')') + 1);
    for (int field = 1; field < kFieldsAfterName; field++) take_word(rest);
    auto code = static_cast<int>(parse_number(trimmed(take_word(rest))).value_or(0));
    return code == SIGSTOP || is_stop_signal(code) ? code : 0;
}

/// The signal that has stopped a child, or 0. Does not consume the wait status, and ignores ptrace
/// stops.
int stop_signal_of_child(pid_t pid) {
    siginfo_t info{};
    ::waitid(P_PID, static_cast<id_t>(pid), &info, WSTOPPED | WNOHANG | WNOWAIT);
    return info.si_pid != 0 && info.si_code == CLD_STOPPED ? info.si_status : 0;
}

Handle open_terminal() { return Handle(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)); }

/// Gives the terminal to the group `to`, but only if `from` has it. SIGTTOU is blocked, so this
/// works from the background too.
bool move_terminal(pid_t from, pid_t to) {
    Handle terminal = open_terminal();
    return ::tcgetpgrp(terminal.get()) == from && ::tcsetpgrp(terminal.get(), to) == 0;
}

bool is_for_terminal(int signal) { return signal == SIGTTIN || signal == SIGTTOU; }

/// `timeout` ignores SIGTTIN, so only its child stops, and nobody tells us.
bool has_member_that_wants_terminal(pid_t group) {
    if (::tcgetpgrp(open_terminal().get()) != ::getpgrp()) return false;
    auto leader = static_cast<uint32_t>(group);
    return std::ranges::any_of(os::with_descendants({leader}), [&](uint32_t member) {
        auto pid = static_cast<pid_t>(member);
        return ::getpgid(pid) == group && is_for_terminal(stop_signal_in_proc(pid));
    });
}

}  // namespace

bool is_stop_signal(int signal) { return signal == SIGTSTP || is_for_terminal(signal); }

void stop_with(int signal) {
    if (stop_listener != nullptr) stop_listener(true);
    auto* before = std::signal(signal, SIG_DFL);
    sigset_t only{};
    ::sigaddset(&only, signal);
    // Raise the signal while it is blocked, so that it merges with a pending one and stops us only
    // once.
    std::ignore = std::raise(signal);
    ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
    ::pthread_sigmask(SIG_BLOCK, &only, nullptr);
    if (before != SIG_ERR) std::ignore = std::signal(signal, before);
    if (stop_listener != nullptr) stop_listener(false);
}

void announce_stops(void (*listener)(bool is_stopping)) {
    stop_listener = listener;
    // Without a command, SIGTSTP is not read from the descriptor, and would stop Sonde unannounced.
    auto stop = [](int signal) {
        int error = errno;
        stop_with(signal);
        errno = error;
    };
    if (std::signal(SIGTSTP, stop) == SIG_IGN) std::ignore = std::signal(SIGTSTP, SIG_IGN);
}

bool stays_stopped(pid_t pid) {
    StopStatus status(pid);
    return status.is_stopped || (status.is_trapped && !status.is_continued);
}

bool has_left_our_job(pid_t command) {
    return ::getpgid(command) == command && ::getpgrp() == ::getpid();
}

void take_terminal_back(pid_t command) {
    if (::getpgrp() == ::getpid()) move_terminal(command, ::getpgrp());
}

int JobControl::stop_seen_in_proc(pid_t command) {
    StopStatus status(command);
    bool is_our_trap =
        status.is_trapped && !status.is_continued &&
        std::ranges::count(os::threads_of(static_cast<uint32_t>(::getpid())), status.tracer) != 0;
    // Our tracer has had its turn since the last poll, and ends any stop but one by job control.
    bool has_stayed = is_our_trap && switches_in_trap_ == status.switches;
    switches_in_trap_ = is_our_trap ? std::optional(status.switches) : std::nullopt;
    if (!status.is_stopped && !has_stayed) return 0;
    int signal = stop_signal_in_proc(command);
    return signal != 0 ? signal : requested_signal_ != 0 ? requested_signal_ : SIGSTOP;
}

int JobControl::poll(pid_t command) {
    constexpr Nanoseconds kReadProcEvery = 100 * kMillisecond;
    int signal = stop_signal_of_child(command);
    Nanoseconds now = monotonic_now();
    if (signal == 0 && now < last_poll_ + kReadProcEvery) return 0;
    last_poll_ = now;
    if (signal == 0) signal = stop_seen_in_proc(command);
    if (!has_left_our_job(command) ||
        !(is_for_terminal(signal) || has_member_that_wants_terminal(command)) ||
        !move_terminal(::getpgrp(), command))
        return signal;
    ::kill(-command, SIGCONT);
    return 0;
}

void JobControl::stop_like(pid_t command, int signal) {
    bool has_terminal = has_left_our_job(command) && move_terminal(command, ::getpgrp());
    had_terminal_ = had_terminal_ || has_terminal;
    // The rest of a pipeline would have got the Ctrl-Z too.
    if (has_terminal && signal == SIGTSTP) ::kill(0, signal);
    stop_with(signal);
    switches_in_trap_.reset();
    requested_signal_ = 0;
}

void JobControl::prepare_to_continue(pid_t command) {
    if (had_terminal_ && move_terminal(::getpgrp(), command)) had_terminal_ = false;
}

}  // namespace sonde::launch
