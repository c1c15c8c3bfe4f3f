#include "engines/timer/remote_timers.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <set>

#include "in_process/signals/cpu_timer.hpp"
#include "os/filter.hpp"

namespace sonde::engines::timer {
namespace {

using debugger::Injection;

/// A timer's signal carries this value plus the timer's index in kPeriods.
constexpr uint64_t kTimerMark = 0x736f6e6465000000;
/// The periods of the sampling timer and the spares, in sampling intervals.
constexpr std::array<int, 4> kPeriods{1, 8, 32, 128};

template <class Plain>
Address place_constant(const Injection& injection, const Plain& value) {
    static_assert(sizeof value <= Injection::kMostData);
    return injection.constant(std::as_bytes(std::span(&value, 1)));
}

std::optional<int> create_remote_timer(Injection& injection, uint32_t inner_tid, size_t place,
                                       bool user_time_only) {
    sigevent event{};
    event.sigev_value = std::bit_cast<sigval>(kTimerMark + place);
    event.sigev_signo = RemoteTimers::kSignal;
    event.sigev_notify = SIGEV_THREAD_ID;
    event._sigev_un._tid = static_cast<pid_t>(inner_tid);
    // A thread's clock id packs the complement of its tid, a per-thread bit, and the kind of CPU
    // time.
    uint32_t clock = ~inner_tid << 3 | 4 | (user_time_only ? 1 : 2);
    if (injection.call(SYS_timer_create,
                       {clock, place_constant(injection, event), injection.output()}) != 0)
        return std::nullopt;
    return static_cast<int>(injection.read_output());
}

bool set_remote_timer(Injection& injection, int timer, Nanoseconds period) {
    timespec time{period / kSecond, period % kSecond};
    itimerspec times{time, time};
    return injection.call(SYS_timer_settime,
                          {static_cast<uint64_t>(timer), 0, place_constant(injection, times)}) == 0;
}

}  // namespace

bool RemoteTimers::are_allowed() {
    return debugger::kHasDetours && survives_filter([] {
               // These arguments are invalid, so any result but EINVAL comes from a seccomp filter.
               auto is_allowed = [](long call) {
                   itimerspec times{};
                   return ::syscall(call, INT32_MAX, 0, &times, 0) < 0 && errno == EINVAL;
               };
               return is_allowed(SYS_timer_create) && is_allowed(SYS_timer_settime) &&
                      is_allowed(SYS_timer_delete) && is_allowed(SYS_rt_sigaction);
           });
}

bool RemoteTimers::has_sent(const siginfo_t& info) {
    return info.si_signo == kSignal && info.si_code == SI_TIMER &&
           std::bit_cast<uint64_t>(info.si_value) - kTimerMark < kPeriods.size();
}

bool RemoteTimers::is_spare(const siginfo_t& info) {
    return std::bit_cast<uint64_t>(info.si_value) != kTimerMark;
}

bool RemoteTimers::suits(const ThreadState& state) {
    // glibc's handler ignores a timer's signal. An emulator, which also catches the neighbouring
    // signals, would pass it on to its guest.
    return !state.blocks(kSignal) && !(state.catches(kSignal) && state.catches(kSignal + 3));
}

bool RemoteTimers::disarm_signal(Injection& injection, const ThreadState& state) {
    if (state.ignores(kSignal) || state.catches(kSignal)) return true;
    // The kernel's sigaction: the handler, flags, the restorer and a mask.
    std::array<uint64_t, 4> action{reinterpret_cast<uintptr_t>(SIG_IGN)};
    return injection.call(SYS_rt_sigaction,
                          {kSignal, place_constant(injection, action), 0, sizeof(uint64_t)}) == 0;
}

std::optional<RemoteTimers::Plan> RemoteTimers::plan_of(uint32_t tid) const {
    auto found = armed_.find(tid);
    return found != armed_.end() ? std::optional(found->second.plan) : std::nullopt;
}

bool RemoteTimers::arm(Injection& injection, uint32_t tid, Plan plan) {
    auto state = ThreadState::of(tid);
    if (!state || !suits(*state) || !disarm_signal(injection, *state)) return false;
    if (auto old = plan_of(tid); old && old->user_time_only != plan.user_time_only) forget(tid);
    Armed& armed = armed_[tid];
    armed.plan = plan;
    // A timer on a tick-based clock can expire twice if its period is a whole number of ticks.
    Nanoseconds beyond_tick = in_process::tick() / 64;
    for (size_t place = 0; place < kPeriods.size(); place++) {
        bool counts_ticks = plan.user_time_only || place != 0;
        auto timer = place < armed.timers.size()
                         ? armed.timers[place]
                         : create_remote_timer(injection, state->inner_tid, place, counts_ticks);
        if (timer && place == armed.timers.size()) armed.timers.push_back(*timer);
        Nanoseconds period = kPeriods[place] * plan.interval + (counts_ticks ? beyond_tick : 0);
        if (!timer || !set_remote_timer(injection, *timer, period)) {
            forget(tid);
            return false;
        }
    }
    return true;
}

void RemoteTimers::forget(uint32_t tid) {
    if (auto armed = armed_.extract(tid))
        unused_.insert(unused_.end(), armed.mapped().timers.begin(), armed.mapped().timers.end());
}

void RemoteTimers::forget_all() {
    while (!armed_.empty()) forget(armed_.begin()->first);
}

void RemoteTimers::sweep(Injection& injection) {
    while (!unused_.empty() &&
           injection.call(SYS_timer_delete, {static_cast<uint64_t>(unused_.back())}))
        unused_.pop_back();
}

void RemoteTimers::revalidate(uint32_t pid) {
    // Each timer has lines such as "ID: 3" and "signal: 32/VALUE". Not every kernel has the file.
    auto text = read_system_file(format("/proc/{}/timers", pid));
    if (!text) return;
    std::set<int> marked;
    uint64_t timer = 0;
    for (std::string_view rest = *text; !rest.empty();) {
        std::string_view line = take_until(rest, '\n');
        std::string_view key = take_word(line);
        if (key == "ID:") timer = parse_number(take_word(line)).value_or(0);
        take_until(line, '/');
        if (key == "signal:" && parse_number(line, 16).value_or(0) - kTimerMark < kPeriods.size())
            marked.insert(static_cast<int>(timer));
    }
    if (!std::exchange(has_found_leftovers_, true)) unused_.assign(marked.begin(), marked.end());
    auto is_gone = [&](int known) { return !marked.contains(known); };
    std::erase_if(unused_, is_gone);
    std::erase_if(armed_, [&](const auto& entry) {
        return std::ranges::any_of(entry.second.timers, is_gone);
    });
}

}  // namespace sonde::engines::timer
