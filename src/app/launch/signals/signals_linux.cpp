#include <sys/signalfd.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <csignal>

#include "app/launch/signals/signals_posix.hpp"

namespace sonde::launch {
namespace {

/// The signals to block and relay. A fault in Sonde itself is fatal even if its signal is blocked.
sigset_t signals_for_command() {
    sigset_t set{};
    ::sigfillset(&set);
    // A sanitizer's handler must still see such a fault.
    for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS}) {
        struct sigaction action{};
        ::sigaction(fault, nullptr, &action);
        if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) ::sigdelset(&set, fault);
    }
    return set;
}

/// Whether the signal is about Sonde itself, as SIGPIPE is after a write of ours.
bool is_own_signal(const signalfd_siginfo& info) {
    bool is_from_kernel = info.ssi_code > 0;
    return (info.ssi_signo == SIGCHLD && is_from_kernel) || info.ssi_code == SI_TIMER ||
           static_cast<pid_t>(info.ssi_pid) == ::getpid() ||
           (info.ssi_signo == SIGXCPU && is_from_kernel);
}

}  // namespace

Result<Signals> Signals::take_over(Scope scope) {
    sigset_t set = block_requests();
    if (scope == Scope::kForCommand) {
        set = signals_for_command();
        ::sigprocmask(SIG_BLOCK, &set, nullptr);
    } else {
        // The viewer's server may run after a recording, and Ctrl-Z should then stop Sonde again.
        sigset_t pause{};
        ::sigaddset(&pause, SIGTSTP);
        ::sigprocmask(SIG_UNBLOCK, &pause, nullptr);
    }
    Handle handle(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!handle) return system_error("cannot watch for signals", errno);
    return Signals(std::move(handle), scope);
}

std::optional<Signals::Request> Signals::next() {
    signalfd_siginfo info{};
    while (::read(descriptor(), &info, sizeof info) == sizeof info) {
        if (is_own_signal(info) || (info.ssi_signo == SIGCHLD && scope() == Scope::kToEnd))
            continue;
        Request request{.signal = static_cast<int>(info.ssi_signo), .sender = info.ssi_pid};
        // A hang-up from the kernel may go to the session's leader alone.
        for (int key : {SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH})
            request.from_terminal |= request.signal == key && info.ssi_code == SI_KERNEL;
        if (info.ssi_code == SI_QUEUE) request.value = std::bit_cast<void*>(info.ssi_ptr);
        return note_request(request);
    }
    return std::nullopt;
}

}  // namespace sonde::launch
