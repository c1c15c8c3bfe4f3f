#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <set>

#include "app/launch/signals/job_control.hpp"
#include "app/launch/signals/relay.hpp"
#include "app/launch/signals/witness.hpp"
#include "os/clock.hpp"
#include "os/process/tasks.hpp"

namespace sonde::launch {
namespace {

/// The command stays in Sonde's process group, so that it has the terminal, and shares it with the
/// rest of a pipeline. A signal to that group or to a cgroup reaches it directly, and nothing in a
/// signal tells how it was addressed. So Sonde holds each for a moment, and passes it on only if a
/// witness has not got it too.
class LinuxRelay final : public Relay {
public:
    LinuxRelay(Command& command, Signals& signals)
        : Relay(command, signals), insider_(command.words(), Witness::Place::kInOurGroup) {
        // The timer's signal only makes the signal descriptor readable. It is a real-time signal,
        // so it does not merge with a signal that must be relayed.
        sigevent event{};
        event.sigev_notify = SIGEV_SIGNAL;
        event.sigev_signo = SIGRTMAX;
        if (timer_t timer{}; ::timer_create(CLOCK_MONOTONIC, &event, &timer) == 0) timer_ = timer;
    }
    LinuxRelay(const LinuxRelay&) = delete;
    LinuxRelay& operator=(const LinuxRelay&) = delete;
    ~LinuxRelay() override {
        if (timer_) std::ignore = ::timer_delete(*timer_);
        // A shell ends a loop only if its child dies of the Ctrl-C. It stays pending until we exit.
        if (has_late_interrupt_) std::ignore = std::raise(SIGINT);
    }

private:
    /// systemd and timeout signal one process first, and the others right after it. So a signal is
    /// held for kShortestHold, and for up to kLongestHold while its sender is still running.
    static constexpr Nanoseconds kShortestHold = 50 * kMillisecond;
    static constexpr Nanoseconds kLongestHold = 500 * kMillisecond;
    static constexpr Nanoseconds kShortestWait = 2 * kMillisecond;

    struct Held {
        Signals::Request request;
        Nanoseconds since = 0;
        bool has_reached_group = false;
        bool has_reached_command = false;
        /// The sender has been seen not running, so it has sent all the signals that it meant to.
        bool is_complete = false;
        /// The same signal has come anew since then, and what a witness gets belongs to that one.
        bool is_repeated = false;
    };
    struct Passed {
        int signal = 0;
        Nanoseconds came = 0;
        Nanoseconds went = 0;
    };

    bool is_exact() const override { return true; }

    void pass_on(Signals::Request request) override {
        if (request.sender == insider_.pid() && request.sender != 0) return;
        // Stopping and continuing cancel each other, as they do in the kernel.
        std::erase_if(held_, [&](const Held& held) {
            return request.signal == SIGCONT
                       ? is_stop_signal(held.request.signal)
                       : is_stop_signal(request.signal) && held.request.signal == SIGCONT;
        });
        if (is_stop_signal(request.signal)) job_.note_stop_request(request.signal);
        for (Held& held : held_)
            held.is_repeated |= held.is_complete && held.request.signal == request.signal;
        held_.push_back({request, monotonic_now()});
    }

    void take_late(Signals::Request request) override {
        if (is_stop_signal(request.signal)) stop_with(request.signal);
        if (request.signal == SIGINT && request.from_terminal && !was_interrupted() &&
            !expects_interrupt())
            has_late_interrupt_ = true;
    }

    void keep_up() override {
        pid_t pid = command().pid();
        if (command().status()) {
            held_.clear();
            return take_terminal_back(pid);
        }
        bool is_apart = has_left_our_job(pid);
        if (!held_.empty()) settle(pid, is_apart);
        if (is_apart && !outsider_) outsider_.emplace(command().words(), Witness::Place::kApart);
        last_round_ = monotonic_now();
        if (held_.empty()) {
            if (int signal = job_.poll(pid); signal != 0) {
                insider_.wake_us_with(pid);
                job_.stop_like(pid, signal);
                insider_.wake_us_with(0);
            }
        }
        if (timer_ && (!held_.empty() || job_.suspects_stop())) {
            Nanoseconds wait = held_.empty() ? INT64_MAX : turn_of(held_.front()) - last_round_;
            itimerspec soon{
                .it_value = {.tv_nsec = std::clamp(wait, kShortestWait, kShortestHold / 2)}};
            std::ignore = ::timer_settime(*timer_, 0, &soon, nullptr);
        }
    }

    /// Drops the held signals that the command has got by itself, and sends it those that are due.
    void settle(pid_t pid, bool is_apart) {
        // Check the senders before asking the witnesses, so that the witnesses have got everything
        // that an idle sender has sent.
        std::set<uint32_t> at_work;
        for (Held& held : held_) {
            if (held.is_complete || at_work.contains(held.request.sender)) continue;
            held.is_complete = is_at_rest(held.request.sender);
            if (!held.is_complete) at_work.insert(held.request.sender);
        }
        // A signal that a witness got before this time matches none that Sonde holds.
        Nanoseconds since = last_round_ - kLongestHold;
        insider_.collect_since(since);
        if (outsider_) outsider_->collect_since(since);
        for (Held& held : held_) {
            if (held.is_repeated) continue;
            int signal = held.request.signal;
            held.has_reached_group = held.has_reached_group || insider_.claim(signal) ||
                                     (insider_.pid() == 0 && held.request.from_terminal);
            held.has_reached_command =
                is_apart ? outsider_ && outsider_->claim(signal) : held.has_reached_group;
        }
        std::erase_if(held_, [](const Held& held) { return held.has_reached_command; });
        for (; !held_.empty() && is_due(held_.front(), pid); held_.pop_front()) {
            const Signals::Request& request = held_.front().request;
            if (request.signal == SIGCONT) job_.prepare_to_continue(pid);
            if (request.value) {
                ::sigqueue(pid, request.signal, {.sival_ptr = *request.value});
            } else {
                ::kill(held_.front().has_reached_group ? -pid : pid, request.signal);
            }
            passed_ = {request.signal, held_.front().since, monotonic_now()};
        }
    }

    /// The earliest time to forward a signal. Signals keep their original spacing, or the command
    /// would have less time to handle each.
    Nanoseconds turn_of(const Held& held) const {
        Nanoseconds distance = std::min(held.since - passed_.came, kShortestHold);
        return std::max(held.since + kShortestHold, passed_.went + distance);
    }

    bool is_due(const Held& held, pid_t pid) const {
        Nanoseconds now = monotonic_now();
        if (held.request.from_terminal || now >= held.since + kLongestHold) return true;
        // The kernel merges the signals that are pending together, and sorts them by number.
        return held.is_complete && now >= turn_of(held) && !is_pending(pid, passed_.signal);
    }

    static bool is_at_rest(uint32_t pid) {
        using enum os::TaskStatus::State;
        auto status = os::process_status(pid);
        return !status || (status->state != kRunning && status->state != kUninterruptible);
    }

    static bool is_pending(pid_t pid, int signal) {
        constexpr std::string_view kKey = "\nShdPnd:\t";
        auto status = read_system_file(format("/proc/{}/status", pid));
        size_t at = status ? status->find(kKey) : std::string::npos;
        if (signal == 0 || at == std::string::npos) return false;
        uint64_t pending = std::strtoull(status->c_str() + at + kKey.size(), nullptr, 16);
        return ((pending >> (signal - 1)) & 1U) != 0;
    }

    /// In our process group: gets what is sent to that group, or to all of our processes.
    Witness insider_;
    /// In its own group: gets only what is sent to all of our processes. Needed once the command
    /// has left our group.
    std::optional<Witness> outsider_;
    JobControl job_;
    std::deque<Held> held_;
    /// The last signal that was passed on.
    Passed passed_;
    std::optional<timer_t> timer_;
    /// No signal that is still unread came before this.
    Nanoseconds last_round_ = 0;
    bool has_late_interrupt_ = false;
};

}  // namespace

std::unique_ptr<Relay> Relay::create(Command& command, Signals& signals) {
    return std::make_unique<LinuxRelay>(command, signals);
}

}  // namespace sonde::launch
