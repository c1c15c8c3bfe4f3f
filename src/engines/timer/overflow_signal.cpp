#include "engines/timer/overflow_signal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>

namespace sonde::engines::timer {
namespace {

// The clock interrupts a thread in the kernel too, in vain. So its period grows while that goes on.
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
    SONDE_ASSIGN(perf::Event event, perf::Event::open(attributes, {static_cast<int>(tid)}));
    f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(tid)};
    if (::fcntl(event.descriptor(), F_SETOWN_EX, &owner) != 0 ||
        ::fcntl(event.descriptor(), F_SETFL, O_ASYNC) != 0)
        return system_error("cannot have perf signal a thread", errno);
    OverflowSignal overflow(std::move(event));
    overflow.period_ = kShortestPeriod;
    return overflow;
}

bool OverflowSignal::may_signal(const ThreadState& state) {
    return ::geteuid() == 0 || ::geteuid() == state.real_user;
}

int OverflowSignal::choose_signal(const ThreadState& state) {
    // The C library and Go's runtime keep this one for themselves. Programs cannot block it, and
    // its handler ignores a signal that it does not expect. An emulator catches its neighbours too.
    constexpr int kSetIdSignal = 33;
    bool is_emulated = state.catches(kSetIdSignal - 1) && state.catches(kSetIdSignal + 2);
    if (is_emulated) return 0;
    if (state.catches(kSetIdSignal) && !state.blocks(kSetIdSignal)) return kSetIdSignal;
    // A thread that blocks signals shows none as blocked while it is in a call such as ppoll.
    constexpr int kLooksAfterBlocking = 20;
    for (int signal : {SIGURG, SIGWINCH}) {
        if (!state.ignores(signal) || state.blocks(signal)) continue;
        if (looks_needed_ == 0) return signal;
        looks_needed_--;
        return 0;
    }
    looks_needed_ = kLooksAfterBlocking;
    return 0;
}

Result<> OverflowSignal::enable(int signal) {
    if (signal != signal_ && ::fcntl(event_.descriptor(), F_SETSIG, signal) != 0)
        return system_error("cannot choose perf's signal", errno);
    signal_ = signal;
    return event_.enable();
}

void OverflowSignal::disable(bool has_fired) {
    // Both can fail only for a thread that has exited.
    std::ignore = event_.disable();
    uint64_t period = has_fired ? kShortestPeriod : std::min(2 * period_, kLongestPeriod);
    // Setting it also makes the next signal wait for a whole period, well clear of the enabling.
    period_ = period;
    std::ignore = event_.control(PERF_EVENT_IOC_PERIOD, reinterpret_cast<uintptr_t>(&period));
}

bool OverflowSignal::has_sent(const siginfo_t& info) const {
    return info.si_signo == signal_ && info.si_code >= POLL_IN && info.si_code <= POLL_HUP &&
           info.si_fd == event_.descriptor();
}

}  // namespace sonde::engines::timer
