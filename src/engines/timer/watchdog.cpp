#include "engines/timer/watchdog.hpp"

#include <unistd.h>

#include <csignal>
#include <tuple>

#include "os/clock.hpp"

namespace sonde::engines::timer {
namespace {

/// Longer than the recorder's longest sleep plus kSetEvery.
constexpr Nanoseconds kFiresAfter = 400 * kMillisecond;
constexpr Nanoseconds kSetEvery = 50 * kMillisecond;

}  // namespace

Watchdog::~Watchdog() {
    if (timer_) std::ignore = ::timer_delete(*timer_);
}

void Watchdog::feed() {
    if (fed_at_ == 0 || monotonic_now() > fed_at_ + kSetEvery) set(kFiresAfter);
}

void Watchdog::stop() {
    if (fed_at_ != 0) set(0);
}

void Watchdog::set(Nanoseconds delay) {
    if (!timer_) {
        sigevent event{};
        event.sigev_signo = SIGCONT;
        event.sigev_notify = SIGEV_THREAD_ID;
        event._sigev_un._tid = ::gettid();
        if (timer_t made{}; ::timer_create(CLOCK_MONOTONIC, &event, &made) == 0) timer_ = made;
    }
    timespec time{delay / kSecond, delay % kSecond};
    itimerspec times{time, time};
    Nanoseconds before = monotonic_now();
    if (timer_) std::ignore = ::timer_settime(*timer_, 0, &times, nullptr);
    has_fired_ |= fed_at_ != 0 && monotonic_now() >= fed_at_ + kFiresAfter;
    fed_at_ = delay != 0 ? before : 0;
}

}  // namespace sonde::engines::timer
