#include "engines/timer/tick_watch.hpp"

#include <ctime>
#include <tuple>

#include "in_process/signals/cpu_timer.hpp"
#include "os/clock.hpp"

namespace sonde::engines::timer {
namespace {

constexpr int kUserTicksBefore = 2;
constexpr Nanoseconds kLead = 150'000;
/// Any longer after the tick, the process may have entered a system call.
constexpr Nanoseconds kFresh = 40'000;

enum Counted : uint8_t { kAllTicks = 0, kUserTicks = 1 };

Nanoseconds read_process_clock(uint32_t pid, Counted counted) {
    timespec time{};
    std::ignore = ::clock_gettime(static_cast<clockid_t>(~pid << 3 | counted), &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace

TickWatch::Ticks TickWatch::read_ticks() const {
    Nanoseconds user = read_process_clock(pid_, kUserTicks);
    return {user, read_process_clock(pid_, kAllTicks) - user};
}

void TickWatch::prepare(bool shares_our_cpu) {
    Nanoseconds tick = in_process::tick();
    before_ = read_ticks();
    if (!last_in_kernel_ || before_.kernel > last_in_kernel_->kernel + tick / 8)
        last_in_kernel_ = before_;
    if (before_.user - last_in_kernel_->user < kUserTicksBefore * tick - tick / 2) return;
    // Ticks fall on multiples of their period.
    tick_at_ = next_multiple(0, tick, monotonic_now());
    due_ = shares_our_cpu ? tick_at_ : tick_at_ - kLead;
}

bool TickWatch::watch() {
    due_ = 0;
    for (Nanoseconds unchanged_at = tick_at_;;) {
        Nanoseconds before = monotonic_now();
        Ticks ticks = read_ticks();
        Nanoseconds now = monotonic_now();
        if (now > tick_at_ + kLead || ticks.kernel > before_.kernel + in_process::tick() / 8)
            return false;
        if (now >= tick_at_ && ticks.user != before_.user) return now - unchanged_at <= kFresh;
        unchanged_at = std::max(tick_at_, before);
    }
}

}  // namespace sonde::engines::timer
