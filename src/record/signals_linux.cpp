#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "record/signals.hpp"

namespace sonde::record {

namespace {
bool told_to_quit = false;
}

bool was_told_to_quit() { return told_to_quit; }

void survive_file_size_limit() { std::ignore = std::signal(SIGXFSZ, SIG_IGN); }

Result<Signals> Signals::take_over() {
    sigset_t set{};
    for (int signal : {SIGINT, SIGTERM, SIGCHLD}) ::sigaddset(&set, signal);
    // Under nohup a hang-up is no request to stop.
    struct sigaction hangup{};
    ::sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) ::sigaddset(&set, SIGHUP);
    ::sigprocmask(SIG_BLOCK, &set, nullptr);
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    survive_file_size_limit();
    Handle handle(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!handle) return system_error("cannot watch for signals", errno);
    return Signals(std::move(handle));
}

std::optional<Signals::Request> Signals::next() {
    signalfd_siginfo info{};
    while (::read(descriptor(), &info, sizeof info) == sizeof info) {
        auto signal = static_cast<int>(info.ssi_signo);
        told_to_quit = told_to_quit || signal == SIGTERM || signal == SIGHUP;
        // A hang-up from the kernel goes to the session's leader alone.
        if (signal != SIGCHLD)
            return Request{signal, signal == SIGINT && info.ssi_code == SI_KERNEL};
    }
    return std::nullopt;
}

void Signals::wait(Nanoseconds timeout) const { wait_until_ready(descriptor(), timeout); }

}  // namespace sonde::record
