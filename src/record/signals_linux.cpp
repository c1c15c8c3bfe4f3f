#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "record/signals_posix.hpp"

namespace sonde::record {

Result<Signals> Signals::take_over() {
    sigset_t set = block_requests();
    Handle handle(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!handle) return system_error("cannot watch for signals", errno);
    return Signals(std::move(handle));
}

std::optional<Signals::Request> Signals::next() {
    signalfd_siginfo info{};
    while (::read(descriptor(), &info, sizeof info) == sizeof info) {
        auto signal = static_cast<int>(info.ssi_signo);
        // A hang-up from the kernel goes to the session's leader alone.
        if (signal != SIGCHLD)
            return note_request({signal, signal == SIGINT && info.ssi_code == SI_KERNEL});
    }
    return std::nullopt;
}

}  // namespace sonde::record
