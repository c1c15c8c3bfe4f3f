#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "in_process/state/process.hpp"
#include "lib/core/host/dump_signal.hpp"

namespace sonde::lib {
namespace {

constinit std::atomic<bool> is_requested = false;

void on_signal(int /*signal*/) {
    int saved = errno;
    is_requested = true;
    in_process::doorbell.ring();
    errno = saved;
}

/// Empty for a signal that libc reserves.
std::string name_of(int signal) {
#if defined(__APPLE__)
    return to_upper(sys_signame[signal]);
#else
    if (signal >= SIGRTMIN) return format("RTMIN+{}", signal - SIGRTMIN);
    const char* name = ::sigabbrev_np(signal);
    return name != nullptr ? name : "";
#endif
}

}  // namespace

Result<int> parse_signal(std::string_view name) {
    std::string capitals = to_upper(name);
    std::string_view word = capitals;
    if (word.starts_with("SIG")) word.remove_prefix(3);
    if (word == "RTMIN") word = "RTMIN+0";
    for (int signal = 1; signal < NSIG; signal++) {
        if (word == std::to_string(signal) || (!word.empty() && word == name_of(signal)))
            return signal;
    }
    return fail("there is no signal \"{}\". Give one such as USR2", name);
}

Result<> check_dump_signal(int signal) {
    constexpr std::array kUnfit{SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL,  SIGFPE,
                                SIGTRAP, SIGABRT, SIGSYS,  SIGURG, SIGWINCH};
    bool exists = signal > 0 && signal < NSIG && !name_of(signal).empty();
    if (exists && std::ranges::count(kUnfit, signal) == 0) return {};
    return fail("signal {} cannot ask for a dump. Use one such as USR2", signal);
}

Result<> listen_for_dumps(int signal) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN &&
        action.sa_handler != on_signal)
        return fail("the program has its own handler for signal {}. Ask for dumps by another",
                    signal);
    is_requested = false;
    action = {};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    if (::sigaction(signal, &action, nullptr) == 0) return {};
    return system_error(format("cannot handle signal {}", signal), errno);
}

bool take_dump_request() noexcept { return is_requested.exchange(false); }

}  // namespace sonde::lib
