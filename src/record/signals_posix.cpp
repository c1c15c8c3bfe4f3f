#include "record/signals_posix.hpp"

namespace sonde::record {

namespace {
bool told_to_quit = false;
}

bool was_told_to_quit() { return told_to_quit; }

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
    told_to_quit = told_to_quit || request.signal != SIGINT;
    return request;
}

void Signals::wait(Nanoseconds timeout) const { wait_until_ready(descriptor(), timeout); }

}  // namespace sonde::record
