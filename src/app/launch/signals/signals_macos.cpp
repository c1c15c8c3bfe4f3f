#include <fcntl.h>
#include <sys/event.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "app/launch/signals/signals_posix.hpp"
#include "os/posix.hpp"

namespace sonde::launch {
namespace {

/// macOS does not tell who sent a blocked signal, so being in the foreground is the only hint.
bool has_terminal() {
    Handle terminal(::open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    return terminal && ::tcgetpgrp(terminal.get()) == ::getpgrp();
}

}  // namespace

Result<Signals> Signals::take_over(Scope /*scope*/) {
    sigset_t set = block_requests();
    Handle queue(::kqueue());
    for (int signal : {SIGINT, SIGTERM, SIGCHLD, SIGHUP}) {
        struct kevent wish{static_cast<uintptr_t>(signal), EVFILT_SIGNAL, EV_ADD};
        if (sigismember(&set, signal) != 0 &&
            ::kevent(queue.get(), &wish, 1, nullptr, 0, nullptr) != 0)
            return system_error("cannot watch for signals", errno);
    }
    return Signals(std::move(queue));
}

std::optional<Signals::Request> Signals::next() {
    struct kevent event{};
    for (timespec no_wait{}; ::kevent(descriptor(), nullptr, 0, &event, 1, &no_wait) == 1;) {
        auto signal = static_cast<int>(event.ident);
        // kqueue reports the signal but leaves it pending.
        posix::discard_pending(signal);
        if (signal != SIGCHLD) return note_request({signal, signal == SIGINT && has_terminal()});
    }
    return std::nullopt;
}

}  // namespace sonde::launch
