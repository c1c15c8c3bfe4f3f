#include "app/launch/signals/signals_posix.hpp"

#include <unistd.h>

#include "app/launch/inheritance_posix.hpp"
#include "os/process/tasks.hpp"

namespace sonde::launch {

namespace {

bool told_to_quit = false;

/// An interactive shell makes a process group for each job. A script's commands are in its own.
bool leads_job() {
    if (::getpgrp() == ::getpid()) return true;
    auto leader = os::process_status(static_cast<uint32_t>(::getpgrp()));
    return ::getpgrp() == ::getppid() && leader &&
           (leader->name == "sudo" || leader->name == "time");
}

}  // namespace

bool asks_to_end(int signal) {
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

bool may_keep_terminal() {
    sigset_t pending{};
    ::sigpending(&pending);
    // No shell has put the leader of a session into a pipeline.
    bool is_in_pipeline = was_started_in_pipeline() && ::getsid(0) != ::getpid();
    return !told_to_quit && sigismember(&pending, SIGINT) == 0 && !is_in_pipeline && leads_job() &&
           ::tcgetpgrp(STDERR_FILENO) == ::getpgrp();
}

void survive_file_size_limit() { std::ignore = std::signal(SIGXFSZ, SIG_IGN); }

sigset_t block_requests() {
    sigset_t set{};
    for (int signal : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&set, signal);
    // Under nohup a hang-up is no request to stop.
    struct sigaction hangup{};
    ::sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);
    ::sigprocmask(SIG_BLOCK, &set, nullptr);
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
    std::ignore = std::signal(SIGPIPE, SIG_IGN);
    survive_file_size_limit();
    return set;
}

Signals::Request note_request(Signals::Request request) {
    told_to_quit = told_to_quit || request.signal == SIGTERM || request.signal == SIGHUP;
    return request;
}

void Signals::wait(Nanoseconds timeout) const { wait_until_ready(descriptor(), timeout); }

}  // namespace sonde::launch
