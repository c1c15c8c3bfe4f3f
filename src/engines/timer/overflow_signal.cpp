#include "engines/timer/overflow_signal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

namespace sonde::engines::timer {
namespace {

// The C library keeps these for itself, so programs cannot block them.
constexpr int kCancelSignal = 32;
constexpr int kSetIdSignal = 33;

// The event also interrupts a thread that is in the kernel, but sends no signal there. So the
// period doubles after each request that brings no stop.
constexpr uint64_t kShortestPeriod = 30'000;
constexpr uint64_t kLongestPeriod = 8 * kShortestPeriod;

}  // namespace

Result<OverflowSignal> OverflowSignal::open(uint32_t tid) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.sample_period = kShortestPeriod;
    attributes.wakeup_events = 1;
    attributes.disabled = attributes.exclude_kernel = attributes.exclude_hv = true;
    // An exec resets the signal's handler, so the event must not survive it. Before Linux 5.13, the
    // event ends only when we handle the exec's ptrace stop.
    attributes.remove_on_exec = true;
    auto opened = perf::Event::open(attributes, {static_cast<int>(tid)});
    attributes.remove_on_exec = false;
    if (!opened && opened.error().code == EINVAL)
        opened = perf::Event::open(attributes, {static_cast<int>(tid)});
    SONDE_ASSIGN(perf::Event event, std::move(opened));
    f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(tid)};
    if (::fcntl(event.descriptor(), F_SETOWN_EX, &owner) != 0 ||
        ::fcntl(event.descriptor(), F_SETFL, O_ASYNC) != 0)
        return system_error("cannot have perf signal a thread", errno);
    OverflowSignal overflow(std::move(event));
    overflow.period_ = overflow.next_period_ = kShortestPeriod;
    return overflow;
}

bool OverflowSignal::may_signal(const ThreadState& state) {
    return ::geteuid() == 0 || ::geteuid() == state.real_user;
}

int OverflowSignal::choose_signal(const ThreadState& state, Nanoseconds cpu_time) {
    // An emulator catches these two signals along with the neighbouring ones, and would pass them
    // on to its guest.
    if (state.catches(kCancelSignal) && state.catches(kSetIdSignal + 2)) return 0;
    for (int signal : {kCancelSignal, kSetIdSignal}) {
        // The handlers of the C library and of Go ignore a signal that they do not expect.
        bool is_handled = signal == kSetIdSignal && state.catches(signal);
        if ((is_handled || state.ignores(signal)) && !state.blocks(signal)) return signal;
    }
    // A call such as ppoll replaces the signal mask for its duration, which hides blocked signals.
    // So a poll counts only if the thread has run since the last poll.
    constexpr int kPollsAfterBlocking = 10;
    bool has_run = std::exchange(cpu_at_poll_, cpu_time) != cpu_time;
    for (int signal : {SIGURG, SIGWINCH}) {
        if (!state.ignores(signal) || state.blocks(signal)) continue;
        if (has_run && polls_needed_ > 0) polls_needed_--;
        return polls_needed_ == 0 ? signal : 0;
    }
    polls_needed_ = kPollsAfterBlocking;
    return 0;
}

Result<> OverflowSignal::enable(int signal) {
    if (signal != signal_ && ::fcntl(event_.descriptor(), F_SETSIG, signal) != 0)
        return system_error("cannot choose perf's signal", errno);
    signal_ = signal;
    if (std::exchange(period_, next_period_) != next_period_)
        SONDE_TRY(event_.control(PERF_EVENT_IOC_PERIOD, reinterpret_cast<uintptr_t>(&period_)));
    return event_.enable();
}

void OverflowSignal::disable(bool has_fired) {
    // Disabling can fail only for a thread that has exited.
    std::ignore = event_.disable();
    next_period_ = has_fired ? kShortestPeriod : std::min(2 * period_, kLongestPeriod);
    if (has_fired && is_ordinary()) ordinary_stops_++;
}

bool OverflowSignal::is_ordinary() const { return signal_ < kCancelSignal; }

bool OverflowSignal::has_sent(const siginfo_t& info) const {
    return info.si_signo == signal_ && info.si_code >= POLL_IN && info.si_code <= POLL_HUP &&
           info.si_fd == event_.descriptor();
}

}  // namespace sonde::engines::timer
