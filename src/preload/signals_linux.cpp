// Stands in for the functions through which the host would meet the signal engine's signals.
#include <cerrno>

#include "agent/control.hpp"
#include "agent/worker.hpp"
#include "engines/signal/handler.hpp"
#include "engines/signal/timers.hpp"
#include "preload/next.hpp"

namespace sonde::preload {
namespace {

/// The engine lets go of `signal` while the host changes its handler, and then chooses again.
template <class Change>
auto with_signal_free(int signal, Change change) {
    int saved = errno;
    bool is_quiet = engines::signal::has_handler(signal) && agent::worker::quieten();
    errno = saved;
    auto result = change();
    saved = errno;
    if (is_quiet) agent::worker::end_quiet();
    errno = saved;
    return result;
}

}  // namespace
}  // namespace sonde::preload

using namespace sonde;
using namespace sonde::preload;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

int sigaltstack(const stack_t* wanted, stack_t* previous) noexcept {
    return engines::signal::host_sigaltstack(wanted, previous);
}

int sigaction(int signal, const struct sigaction* wanted, struct sigaction* previous) noexcept {
    auto call = [&] { return next().sigaction(signal, wanted, previous); };
    int result = wanted != nullptr ? with_signal_free(signal, call) : call();
    if (result == 0 && previous != nullptr) engines::signal::hide_handler(signal, *previous);
    return result;
}

sighandler_t signal(int number, sighandler_t handler) noexcept {
    return with_signal_free(number, [&] { return next().signal(number, handler); });
}

int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
    // One of ours can only be pending from before the wait, so hardly any of the time-out is used
    // up.
    siginfo_t own;
    siginfo_t* taken = info != nullptr ? info : &own;
    int signal = 0;
    do {
        signal = next().sigtimedwait(set, taken, timeout);
    } while (signal > 0 && engines::signal::is_from_timer(*taken));
    return signal;
}

int sigwaitinfo(const sigset_t* set, siginfo_t* info) { return sigtimedwait(set, info, nullptr); }

int sigwait(const sigset_t* set, int* signal) {
    int saved = errno;
    int taken = 0;
    do {
        taken = sigtimedwait(set, nullptr, nullptr);
    } while (taken < 0 && errno == EINTR);
    if (taken > 0) *signal = taken;
    return taken > 0 ? (errno = saved, 0) : std::exchange(errno, saved);
}

int signalfd(int descriptor, const sigset_t* set, int flags) noexcept {
    sigset_t without = *set;
    if (agent::wants_threads_registered()) ::sigdelset(&without, SIGURG);
    return next().signalfd(descriptor, &without, flags);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
