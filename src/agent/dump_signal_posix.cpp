#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "agent/dump_signal.hpp"
#include "engines/local/process.hpp"

namespace sonde::agent {
namespace {

constinit std::atomic<bool> is_requested = false;

void on_signal(int /*signal*/) {
    int saved = errno;
    is_requested = true;
    engines::local::doorbell.ring();
    errno = saved;
}

}  // namespace

Result<int> parse_signal(std::string_view name) {
    std::string capitals = to_upper(name);
    std::string_view word = capitals;
    if (word.starts_with("SIG")) word.remove_prefix(3);
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        const char* known = ::sigabbrev_np(signal);
        if (word == std::to_string(signal) || (known != nullptr && word == known) ||
            (signal == SIGRTMIN && word == "RTMIN") ||
            (signal >= SIGRTMIN && word == format("RTMIN+{}", signal - SIGRTMIN)))
            return signal;
    }
    return fail("there is no signal \"{}\". Give one such as USR2", name);
}

Result<> check_dump_signal(int signal) {
    constexpr std::array kUnfit{SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL,  SIGFPE,
                                SIGTRAP, SIGABRT, SIGSYS,  SIGURG, SIGWINCH};
    bool exists = (signal > 0 && signal <= SIGSYS) || (signal >= SIGRTMIN && signal <= SIGRTMAX);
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

}  // namespace sonde::agent
