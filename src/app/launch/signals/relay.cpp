#include "app/launch/signals/relay.hpp"

#include <algorithm>
#include <csignal>

#include "os/clock.hpp"

namespace sonde::launch {

void Relay::pass_on(Signals::Request request) {
    if (!request.from_terminal && !command_.status())
        send_signal(static_cast<uint32_t>(command_.pid()), request.signal);
}

void Relay::take(Signals::Request request) {
    bool is_late = command_.pid() == ended_pid_;
    is_late ? take_late(request) : pass_on(request);
    if (!asks_to_end(request.signal)) return;
    was_interrupted_ = true;
    Nanoseconds now = monotonic_now();
    if (!is_exact() && now >= deadline_) impatient_signal_ = request.signal;
    // SIGKILL tends to follow SIGTERM, so the profile is saved while there is time.
    if (is_late || request.signal == SIGTERM || !is_exact())
        deadline_ = std::min(deadline_, now + (is_late ? 0 : kGrace));
}

Result<> Relay::release() {
    while (auto request = signals_.next()) {
        take(*request);
        // The child still has all signals blocked, so this merges with a copy that it has already
        // got.
        if (request->from_terminal && is_exact())
            send_signal(static_cast<uint32_t>(command_.pid()), request->signal);
    }
    return command_.release();
}

std::optional<int> Relay::poll() {
    // Read the status first, so that a signal to the whole group that has ended the command is not
    // mistaken for one that came after its exit.
    std::optional<int> status = command_.status();
    while (auto request = signals_.next()) take(*request);
    if (command_.pid() != ended_pid_) keep_up();
    if (status) ended_pid_ = command_.pid();
    return status;
}

std::optional<int> Relay::await_exit(Nanoseconds time) {
    constexpr Nanoseconds kAttendEvery = kSecond / 4;
    while (true) {
        if (auto status = poll()) return status;
        if (impatient_signal_ != 0) return status_after(impatient_signal_);
        Nanoseconds now = monotonic_now();
        if (now >= time) return std::nullopt;
        signals_.wait(std::min(time - now, kAttendEvery));
    }
}

}  // namespace sonde::launch
