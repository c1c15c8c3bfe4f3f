#include "in_process/signals/cpu_timer.hpp"

#include <sys/syscall.h>
#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <charconv>
#include <ctime>
#include <utility>

#include "in_process/signals/cpu.hpp"
#include "in_process/signals/signal.hpp"
#include "in_process/signals/system_call.hpp"

namespace sonde::in_process {
namespace {

constinit std::atomic<Nanoseconds> known_tick = 0;
constinit std::atomic<uint64_t> draws = 0;
SONDE_STATIC_TLS int last_timer = -1;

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

/// For an `early` timer: picks at random the expiry that lay before the timer was set, and moves
/// the timer to that phase. Returns how many expiries count.
int64_t settle_early(const siginfo_t& info, Nanoseconds interval) noexcept {
    itimerspec left{};
    if (system_call(SYS_timer_gettime, info.si_timerid, &left) != 0) return 0;
    Nanoseconds ran = (int64_t{info.si_overrun} + 1) * interval - left.it_value.tv_sec * kSecond -
                      left.it_value.tv_nsec;
    Nanoseconds since_expiry =
        std::max<Nanoseconds>(ran, 0) + random_below(tick(), static_cast<uint64_t>(ran));
    set_timer(info.si_timerid, interval - since_expiry % interval, interval);
    return since_expiry / interval + (since_expiry < tick() ? 1 : 0);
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

int cpu_clock_of(uint32_t tid, bool user_time_only) noexcept {
    constexpr uint32_t kOneThread = 4;
    constexpr uint32_t kUserTicks = 1;
    constexpr uint32_t kSchedulerTime = 2;
    return static_cast<int>(~tid << 3 | kOneThread |
                            (user_time_only ? kUserTicks : kSchedulerTime));
}

// For a short thread to be sampled without bias, each tick that it runs through must be a sample
// with the probability tick / interval. A tick at CPU time x fires if an expiry lies in (x - tick,
// x], so the expiries must be spread evenly from -tick on. No timer can expire before it is set:
// such an "early" timer fires on the first tick, and `settle_early` then decides whether that
// expiry counts.
//
// User time advances in whole ticks, so for a user-time clock x is at least one tick. But an expiry
// that equals the clock's value can be delayed to the next tick, which may fall in a system call.
// Ticks are even numbers of nanoseconds, so these expiries are odd, and more than a tick apart.
int create_timer(uint32_t tid, TimerKind kind) noexcept {
    auto interval = static_cast<Nanoseconds>(kind.interval);
    if (kind.user_time_only) interval = std::max(interval, tick() + tick() / 256) / 2 * 2;
    Nanoseconds phase = random_below(interval, tid);
    Nanoseconds first = kind.user_time_only ? phase | 1 : phase - tick();
    kind.interval = static_cast<uint64_t>(interval) & ((uint64_t{1} << 40) - 1);
    kind.early = first <= 0;
    kind.owner = own_mark() & 0x1fffff;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSampleSignal;
    event.sigev_value = std::bit_cast<sigval>(kind);
    event._sigev_un._tid = static_cast<pid_t>(tid);
    int timer = -1;
    long result =
        system_call(SYS_timer_create, cpu_clock_of(tid, kind.user_time_only), &event, &timer);
    if (result != 0) return static_cast<int>(result);
    if (set_timer(timer, std::max<Nanoseconds>(first, 1), interval)) return timer;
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

[[gnu::hot]] int64_t count_expiries(const siginfo_t& info) noexcept {
    TimerKind kind = kind_of(info);
    bool is_first = std::exchange(last_timer, info.si_timerid) != info.si_timerid;
    return is_first && kind.early ? settle_early(info, static_cast<Nanoseconds>(kind.interval))
                                  : int64_t{info.si_overrun} + 1;
}

void forget_timer_after_fork() noexcept { last_timer = -1; }

}  // namespace sonde::in_process
