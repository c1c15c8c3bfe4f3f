#include "in_process/signals/cpu_timer.hpp"

#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <charconv>
#include <ctime>

#include "in_process/signals/cpu.hpp"
#include "in_process/signals/signal.hpp"
#include "in_process/signals/system_call.hpp"

namespace sonde::in_process {
namespace {

constinit std::atomic<Nanoseconds> known_tick = 0;
constinit std::atomic<uint64_t> draws = 0;

/// Identifies this copy of the code within the process, since each copy's data lies on different
/// pages.
uint64_t own_mark() noexcept { return reinterpret_cast<uintptr_t>(&draws) / 4096 % 0x1fffff + 1; }

/// `salt` keeps forked processes from drawing the same numbers.
Nanoseconds random_below(Nanoseconds limit, uint64_t salt) noexcept {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    uint64_t bits = (draws++ ^ salt << 24 ^ own_mark() << 43) * kGoldenRatio;
    for (int round = 0; round < 2; round++) bits = (bits ^ bits >> 32) * kGoldenRatio;
    return static_cast<Nanoseconds>((bits >> 16) % static_cast<uint64_t>(limit));
}

timespec as_timespec(Nanoseconds time) noexcept { return {time / kSecond, time % kSecond}; }

bool set_timer(int timer, Nanoseconds first, Nanoseconds interval) noexcept {
    itimerspec times{as_timespec(interval), as_timespec(first)};
    return system_call(SYS_timer_settime, timer, 0, &times, nullptr) == 0;
}

}  // namespace

bool kernel_defers_timers() noexcept {
    utsname system{};
    system_call(SYS_uname, &system);
    std::array<long, 2> version{};
    const char* end = std::end(system.release);
    const char* dot = std::from_chars(std::begin(system.release), end, version[0]).ptr;
    std::from_chars(dot + 1, end, version[1]);
    return version >= kCpu.defers_timers_since;
}

[[gnu::hot]] Nanoseconds tick() noexcept {
    if (known_tick.load(std::memory_order_relaxed) == 0) {
        timespec step{.tv_nsec = 4 * kMillisecond};
        system_call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &step);
        known_tick = std::clamp<Nanoseconds>(step.tv_nsec, kMillisecond, 10 * kMillisecond);
    }
    return known_tick.load(std::memory_order_relaxed);
}

int cpu_clock_of(uint32_t tid, CpuClock clock) noexcept {
    constexpr uint32_t kOneThread = 4;
    return static_cast<int>(~tid << 3 | kOneThread | static_cast<uint32_t>(clock));
}

// The timer counts ticks. On the precise clock, a signal that waits for the end of a system call
// would also count the time after the call's last tick, and so favour calls over other code. The
// first expiry is random, so that every tick of a short thread is as likely as any to be a sample.
//
// An expiry that equals the clock's value can be delayed to the next tick, which for a timer on
// user time may fall in a system call. Ticks are even numbers of nanoseconds, so expiries are odd,
// and on user time more than a tick apart.
int create_timer(uint32_t tid, TimerKind kind) noexcept {
    auto interval = static_cast<Nanoseconds>(kind.interval);
    if (kind.user_time_only) interval = std::max(interval, tick() + tick() / 256);
    interval = interval / 2 * 2;
    Nanoseconds first = random_below(interval, tid) | 1;
    kind.interval = static_cast<uint64_t>(interval) & ((uint64_t{1} << 40) - 1);
    kind.owner = own_mark() & 0x1fffff;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSampleSignal;
    event.sigev_value = std::bit_cast<sigval>(kind);
    event._sigev_un._tid = static_cast<pid_t>(tid);
    int timer = -1;
    CpuClock clock = kind.user_time_only ? CpuClock::kUserTicks : CpuClock::kAllTicks;
    long result = system_call(SYS_timer_create, cpu_clock_of(tid, clock), &event, &timer);
    if (result != 0) return static_cast<int>(result);
    if (set_timer(timer, first, interval)) return timer;
    delete_timer(timer);
    return -ESRCH;
}

void delete_timer(int timer) noexcept {
    if (timer >= 0) system_call(SYS_timer_delete, timer);
}

[[gnu::hot]] TimerKind kind_of(const siginfo_t& info) noexcept {
    return std::bit_cast<TimerKind>(info.si_value);
}

[[gnu::hot]] bool is_from_own_timer(const siginfo_t& info) noexcept {
    return info.si_code == SI_TIMER && kind_of(info).owner == own_mark();
}

}  // namespace sonde::in_process
