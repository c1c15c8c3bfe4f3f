// Signal-safe: no lock or allocation. glibc's timer functions may allocate, so these are raw calls.
#include "engines/signal/timers.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <ctime>
#include <tuple>
#include <utility>

namespace sonde::engines::signal {
namespace {

using local::kNoTimer;

struct Plan {
    uint64_t interval : 40;
    uint64_t signal : 8;
    /// Makes every plan differ from the one before.
    uint64_t serial : 16;
};

/// What a timer's signals carry, so that a late one needs no state that may be gone.
struct Payload {
    static constexpr uint64_t kMagic = 0x250de5;

    uint64_t interval : 40;
    /// The worker set it, not the thread itself.
    uint64_t foreign : 1;
    /// Its first expiry lay before it was set.
    uint64_t early : 1;
    uint64_t magic : 22;
};

constinit std::atomic<uint64_t> planned = 0;
constinit std::atomic<Nanoseconds> known_tick = 0;
SONDE_THREAD_LOCAL int last_timer = kNoTimer;

timespec as_timespec(Nanoseconds time) noexcept { return {time / kSecond, time % kSecond}; }

Nanoseconds random_below(Nanoseconds limit) noexcept {
    return static_cast<Nanoseconds>(local::random_number() % static_cast<uint64_t>(limit));
}

bool set_timer(int timer, Nanoseconds first, Nanoseconds interval) noexcept {
    itimerspec times{as_timespec(interval), as_timespec(first)};
    return ::syscall(SYS_timer_settime, timer, 0, &times, nullptr) == 0;
}

// For a short thread to get its share, each tick that it runs through must be a sample with the
// chance tick / interval. A tick at CPU time x fires if an expiry lies in (x - tick, x], so the
// expiries must be spread evenly from -tick on. No timer can expire before it is set: such an
// "early" one fires on the first tick, and `settle_early` decides there whether that counts.
int create_timer(uint32_t tid, Plan plan, bool foreign) noexcept {
    auto interval = static_cast<Nanoseconds>(plan.interval);
    if (interval == 0) return -ECANCELED;
    Nanoseconds first = random_below(interval) - tick();
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = plan.signal;
    event.sigev_value =
        std::bit_cast<sigval>(Payload{plan.interval, foreign, first <= 0, Payload::kMagic});
    event._sigev_un._tid = static_cast<pid_t>(tid);
    int timer = kNoTimer;
    if (::syscall(SYS_timer_create, local::thread_cpu_clock(tid), &event, &timer) != 0)
        return -errno;
    if (set_timer(timer, std::max<Nanoseconds>(first, 1), interval)) return timer;
    delete_timer(timer);
    return -ESRCH;
}

/// Draws the expiry that lay before the start, and moves the timer to its phase. Returns how many
/// expiries count.
int64_t settle_early(const siginfo_t& info, Nanoseconds interval) noexcept {
    itimerspec left{};
    if (::syscall(SYS_timer_gettime, info.si_timerid, &left) != 0) return 0;
    Nanoseconds ran = (int64_t{info.si_overrun} + 1) * interval - left.it_value.tv_sec * kSecond -
                      left.it_value.tv_nsec;
    Nanoseconds since_expiry = std::max<Nanoseconds>(ran, 0) + random_below(tick());
    set_timer(info.si_timerid, interval - since_expiry % interval, interval);
    return since_expiry / interval + (since_expiry < tick() ? 1 : 0);
}

}  // namespace

[[gnu::hot]] Nanoseconds tick() noexcept {
    if (known_tick.load(std::memory_order_relaxed) == 0) {
        timespec step{};
        std::ignore = ::clock_getres(CLOCK_MONOTONIC_COARSE, &step);
        known_tick = std::clamp<Nanoseconds>(step.tv_nsec, kMillisecond, 10 * kMillisecond);
    }
    return known_tick.load(std::memory_order_relaxed);
}

void set_timer_plan(int signal, Nanoseconds interval) noexcept {
    auto plan = std::bit_cast<Plan>(planned.load());
    plan.interval = static_cast<uint64_t>(interval) & ((uint64_t{1} << 40) - 1);
    plan.signal = static_cast<uint8_t>(signal);
    plan.serial++;
    planned = std::bit_cast<uint64_t>(plan);
    for (local::ThreadSlot* slot = local::first_slot(); slot != nullptr; slot = slot->next)
        disarm(*slot);
}

void reset_timers_after_fork() noexcept {
    planned = 0;
    last_timer = kNoTimer;
}

void arm_self(local::ThreadSlot& slot) noexcept {
    // If the plan changes meanwhile, the worker may have passed this slot before the timer was in
    // it.
    for (uint64_t plan = planned, done = 0; plan != done; plan = planned) {
        int timer = create_timer(slot.tid, std::bit_cast<Plan>(plan), false);
        delete_timer(slot.timer.exchange(std::max(timer, kNoTimer)));
        done = plan;
    }
}

void disarm(local::ThreadSlot& slot) noexcept { delete_timer(slot.timer.exchange(kNoTimer)); }

int arm_other(uint32_t tid) noexcept {
    return create_timer(tid, std::bit_cast<Plan>(planned.load()), true);
}

void delete_timer(int timer) noexcept {
    if (timer >= 0) ::syscall(SYS_timer_delete, timer);
}

[[gnu::hot]] bool is_from_timer(const siginfo_t& info) noexcept {
    return info.si_code == SI_TIMER &&
           std::bit_cast<Payload>(info.si_value).magic == Payload::kMagic;
}

[[gnu::hot]] std::optional<Nanoseconds> weight_of(const siginfo_t& info) noexcept {
    if (!is_from_timer(info)) return std::nullopt;
    auto payload = std::bit_cast<Payload>(info.si_value);
    // The worker can find a thread just before that arms itself.
    if (payload.foreign && local::current_slot != nullptr && local::current_slot->timer != kNoTimer)
        return 0;
    auto interval = static_cast<Nanoseconds>(payload.interval);
    bool is_first = std::exchange(last_timer, info.si_timerid) != info.si_timerid;
    int64_t count =
        is_first && payload.early ? settle_early(info, interval) : int64_t{info.si_overrun} + 1;
    // A thread that runs between ticks gathers a few periods. More than that built up while the
    // signal was blocked, and does not belong to the code that unblocks it.
    constexpr int64_t kMaxTicks = 25;
    return count <= 2 + kMaxTicks * tick() / interval ? count * interval : interval;
}

}  // namespace sonde::engines::signal
