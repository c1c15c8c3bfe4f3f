#include "engines/timer/timer_stops.hpp"

#include <algorithm>

#include "in_process/signals/cpu_timer.hpp"
#include "os/clock.hpp"

namespace sonde::engines::timer {
namespace {

using in_process::tick;
using journal::WalkEnd;

/// A thread that has used less CPU time is likely to exit or call exec before its first sample.
constexpr Nanoseconds kWorthTimers = 2 * kMillisecond;
constexpr Nanoseconds kWorthFirstStop = 8 * kMillisecond;
/// Stay attached this long, since a timer's signal is lost if it comes before a thread that has
/// woken is traced again.
constexpr Nanoseconds kTracedInHarmlessWait = kSecond;
/// In intervals: when the first spare timer should have fired, and the last.
constexpr int kPastFirstSpare = 10;
constexpr int kPastLastSpare = 140;

}  // namespace

TimerStops::TimerStops(Tracees& tracees, debugger::Debugger& debugger, bool may_inject)
    : tracees_(tracees), debugger_(debugger), interval_(tick()), may_inject_(may_inject) {}

void TimerStops::set_interval(Nanoseconds interval) { interval_ = std::max(interval, tick()); }

TimerStops::Thread& TimerStops::thread_for(ThreadId id) {
    Nanoseconds cpu = debugger_.activity(id).value_or(debugger::Activity{}).cpu;
    auto [entry, added] = threads_.try_emplace(id.tid, Thread{.id = id, .cpu_at_stop = cpu});
    if (added) processes_.try_emplace(id.pid, id.pid).first->second.threads.insert(id.tid);
    entry->second.cpu = cpu;
    return entry->second;
}

void TimerStops::note_activity(ThreadId id, bool is_running) {
    Thread& thread = thread_for(id);
    thread.exposure = is_running ? Exposure::kRunning : Exposure::kUnknownWait;
    thread.active_before = std::exchange(thread.active_at, monotonic_now());
    active_.insert(id.tid);
    has_changes_ = true;
}

void TimerStops::forget(ThreadId id) {
    if (threads_.erase(id.tid) == 0) return;
    active_.erase(id.tid);
    Process& process = processes_.at(id.pid);
    process.timers.forget(id.tid);
    process.threads.erase(id.tid);
    if (process.timers.is_empty() ? process.threads.empty()
                                  : !os::owner_of(id.pid) || id.tid == id.pid)
        forget_process(id.pid);
}

void TimerStops::forget_process(uint32_t pid) {
    auto process = processes_.extract(pid);
    if (!process) return;
    for (uint32_t tid : process.mapped().threads) {
        threads_.erase(tid);
        active_.erase(tid);
    }
}

RemoteTimers::Plan TimerStops::plan_for(const Process& process) const {
    static const bool kDefersTimers = in_process::kernel_defers_timers();
    return {interval_, process.uses_io_uring || !kDefersTimers};
}

Nanoseconds TimerStops::intervals_overdue(const Thread& thread) const {
    Nanoseconds late = thread.cpu - thread.cpu_at_stop - 2 * tick();
    return thread.was_untraced ? std::max<Nanoseconds>(late, 0) / interval_ : 0;
}

std::optional<WalkEnd> TimerStops::obstacle(uint32_t tid) const {
    auto found = threads_.find(tid);
    if (found == threads_.end()) return std::nullopt;
    const Thread& thread = found->second;
    if (thread.refusal) return thread.refusal;
    bool is_armed = processes_.at(thread.id.pid).timers.plan_of(tid).has_value();
    // Only a raw system call can block the signal, so the mask is read only when a stop is late.
    if (is_armed && thread.cpu - thread.cpu_at_stop > 2 * (interval_ + tick()) &&
        ThreadState::of(tid).value_or(ThreadState{}).blocks(RemoteTimers::kSignal))
        return WalkEnd::kSignalBlocked;
    // A thread that has hardly run may still get its timers in time.
    bool is_late = is_armed ? intervals_overdue(thread) > 1 : thread.cpu > 2 * kWorthFirstStop;
    return is_late ? std::optional(WalkEnd::kNoHarmlessStop) : std::nullopt;
}

bool TimerStops::samples_kernel_time(ThreadId id) const {
    auto process = processes_.find(id.pid);
    return process == processes_.end() || !plan_for(process->second).user_time_only;
}

bool TimerStops::needs_timers(const Thread& thread, const Process& process) const {
    auto plan = process.timers.plan_of(thread.id.tid);
    return may_inject_ && thread.refusal != WalkEnd::kSandboxed &&
           (plan ? *plan != plan_for(process) || intervals_overdue(thread) > 0
                 : thread.cpu >= kWorthTimers);
}

bool TimerStops::should_trace(Thread& thread, Nanoseconds now) {
    Process& process = processes_.at(thread.id.pid);
    if (process.ticks.due() != 0 && process.watched_tid == thread.id.tid) return true;
    if (!process.timers.plan_of(thread.id.tid) || thread.cpu < thread.traced_from_cpu) return false;
    if (thread.exposure == Exposure::kUnknownWait) {
        auto wait = debugger_.peek(thread.id);
        thread.exposure = !wait                                ? Exposure::kRunning
                          : restarts_exactly(thread.id, *wait) ? Exposure::kHarmlessWait
                                                               : Exposure::kFragileWait;
    }
    Nanoseconds idle = now - thread.active_at;
    if (idle >
        (thread.exposure == Exposure::kFragileWait ? kTracedInFragileWait : kTracedInHarmlessWait))
        return false;
    // No need to check a thread that is already traced: it is detached when it forks.
    return tracees_.has(thread.id.tid) || !expects_ignored_signal(thread.id);
}

bool TimerStops::stop_sleeper(uint32_t pid, Process& process) {
    // A thread that has not run since the last try is unlikely to wake just as we stop it.
    if (auto sleeper = std::exchange(process.sleeper, std::nullopt)) {
        ThreadId id{pid, sleeper->first};
        if (debugger_.activity(id) == sleeper->second && tracees_.interrupt_wait(id, debugger_))
            return true;
    }
    constexpr size_t kMostCandidates = 16;
    std::vector<uint32_t> tids = os::threads_of(pid);
    std::ranges::rotate(tids, std::ranges::upper_bound(tids, process.last_candidate));
    tids.resize(std::min(tids.size(), kMostCandidates));
    for (uint32_t tid : tids) {
        process.last_candidate = tid;
        auto activity = debugger_.activity({pid, tid});
        auto wait = debugger_.peek({pid, tid});
        if (!activity || !wait || !restarts_exactly({pid, tid}, *wait)) continue;
        process.sleeper = {tid, *activity};
        break;
    }
    return false;
}

void TimerStops::seek_stop(const Thread& thread, Process& process, Nanoseconds now) {
    bool is_armed = process.timers.plan_of(thread.id.tid).has_value();
    if (now < process.next_try || process.ticks.due() != 0 ||
        (is_armed ? intervals_overdue(thread) < kPastFirstSpare : thread.cpu < kWorthFirstStop))
        return;
    if (auto state = ThreadState::of(thread.id.tid); !state || !has_only_our_filters(*state)) {
        threads_.at(thread.id.tid).refusal = WalkEnd::kSandboxed;
        return;
    }
    process.next_try = now + (thread.refusal ? kSecond : kMillisecond);
    if (stop_sleeper(thread.id.pid, process) || process.sleeper || thread.refusal) return;
    // The remaining kinds of stop may disturb a system call, so they back off exponentially for
    // each process.
    Nanoseconds waited = (thread.cpu - thread.cpu_at_stop) / interval_;
    if (process.risky_stops != 0 && waited >> (process.risky_stops - 1) < kPastLastSpare) return;
    if (expects_ignored_signal(thread.id)) return;
    // An event loop may block only in epoll, and spend too much time in the kernel for TickWatch.
    auto activity = debugger_.activity(thread.id);
    if (auto wait = debugger_.peek(thread.id)) {
        if (is_repeatable_epoll(*wait, monotonic_now() - thread.active_before) &&
            tracees_.interrupt_if_unchanged(thread.id, debugger_, activity))
            process.risky_stops++;
        return;
    }
    auto status = debugger_.status(thread.id);
    if (!status) return;
    process.watched_tid = thread.id.tid;
    process.ticks.prepare(debugger_.shares_our_cpu(*status));
}

Nanoseconds TimerStops::due() const {
    Nanoseconds first = 0;
    for (const auto& [pid, process] : processes_) {
        if (process.ticks.due() != 0 && (first == 0 || process.ticks.due() < first))
            first = process.ticks.due();
    }
    return first;
}

void TimerStops::serve() {
    Nanoseconds now = monotonic_now();
    for (auto& [pid, process] : processes_) {
        if (process.ticks.due() == 0 || now < process.ticks.due()) continue;
        has_changes_ = true;
        ThreadId id{pid, process.watched_tid};
        // If `peek` succeeds, the thread has entered a system call since the tick.
        if (!process.ticks.watch() || !tracees_.has(id.tid) || debugger_.peek(id)) continue;
        tracees_.interrupt(id.tid);
        process.risky_stops++;
    }
    if (!std::exchange(has_changes_, false) && now < next_audit_) return;
    next_audit_ = now + kMillisecond;
    // A release leaves all threads untraced for a moment, so keep it well before the next tick,
    // when timers expire.
    bool may_release = now % tick() < tick() / 2;
    std::erase_if(active_, [&](uint32_t tid) {
        Thread& thread = threads_.at(tid);
        Process& process = processes_.at(thread.id.pid);
        bool is_recent = now - thread.active_at < kTracedInFragileWait;
        if (is_finishing_ && !process.timers.is_empty() && now >= process.next_try) {
            process.next_try = now + kMillisecond;
            stop_sleeper(thread.id.pid, process);
        } else if (!is_finishing_ && is_recent && needs_timers(thread, process)) {
            seek_stop(thread, process, now);
        }
        if (should_trace(thread, now)) {
            thread.was_untraced |= !tracees_.has(tid);
            bool is_denied = tracees_.seize(thread.id) == EPERM;
            if (is_denied || thread.refusal == WalkEnd::kNotPermitted)
                thread.refusal = is_denied ? std::optional(WalkEnd::kNotPermitted) : std::nullopt;
            return false;
        }
        thread.was_untraced = true;
        if (tracees_.has(tid) && !tracees_.is_interrupted(tid) && may_release)
            tracees_.release_all();
        return !is_recent && !is_finishing_ && !tracees_.has(tid);
    });
}

void TimerStops::note_release() {
    for (uint32_t tid : active_) threads_.at(tid).was_untraced = true;
    has_changes_ = true;
}

bool TimerStops::on_halt(const Tracees::Halt& halt) {
    Thread& thread = thread_for(halt.id);
    if (halt.cause == Tracees::Halt::Cause::kInterrupt)
        return halt.position.call == Position::Call::kNone;
    thread.exposure = Exposure::kRunning;
    thread.active_at = monotonic_now();
    if (RemoteTimers::is_spare(halt.info)) return intervals_overdue(thread) > 0;
    thread.cpu_at_stop = thread.cpu;
    thread.was_untraced = false;
    return true;
}

void TimerStops::maintain(ThreadId id, Process& process, const std::vector<uint32_t>& tids,
                          RemoteTimers::Plan plan) {
    auto host = ThreadState::of(id.tid);
    if (!host || !has_only_our_filters(*host)) {
        thread_for(id).refusal = WalkEnd::kSandboxed;
        return tracees_.detach(id.tid);
    }
    auto injection = debugger::Injection::begin(id.tid);
    if (!injection) {
        // There may be no space for a detour, which would not change soon.
        process.next_try = monotonic_now() + 10 * tick();
        return tracees_.detach(id.tid);
    }
    process.timers.revalidate(id.pid);
    if (is_finishing_) process.timers.forget_all();
    for (uint32_t tid : tids) {
        Thread& thread = thread_for({id.pid, tid});
        auto state = ThreadState::of(tid);
        thread.refusal = std::nullopt;
        if (state && !RemoteTimers::suits(*state)) thread.refusal = WalkEnd::kSignalBlocked;
        if (!thread.refusal && process.timers.arm(*injection, tid, plan)) {
            thread.cpu_at_stop = thread.cpu;
            active_.insert(tid);
        }
    }
    process.timers.sweep(*injection);
    tracees_.finish(id, *injection);
    has_changes_ = true;
}

void TimerStops::resume(ThreadId id, const std::function<bool()>& is_same_program) {
    if (!knows(id.tid)) return tracees_.detach(id.tid);
    Thread& stopped = threads_.at(id.tid);
    Process& process = processes_.at(id.pid);
    Nanoseconds now = monotonic_now();
    if (!process.uses_io_uring && now >= process.next_io_uring_check) {
        constexpr int kRestFactor = 500;
        process.uses_io_uring = uses_io_uring(id.tid);
        process.next_io_uring_check = now + kRestFactor * (monotonic_now() - now);
    }
    // Arming one thread's timers keeps the stopped thread paused for 0.1 ms or more.
    constexpr size_t kMostArmedAtOnce = 4;
    std::vector<uint32_t> to_arm;
    for (uint32_t tid : active_) {
        const Thread& thread = threads_.at(tid);
        if (thread.id.pid == id.pid && !is_finishing_ && to_arm.size() < kMostArmedAtOnce &&
            needs_timers(thread, process) && (!thread.refusal || now >= process.next_try))
            to_arm.push_back(tid);
    }
    bool has_work = !to_arm.empty() || process.timers.needs_sweep() ||
                    (is_finishing_ && !process.timers.is_empty());
    if (has_work && stopped.refusal != WalkEnd::kSandboxed)
        return is_same_program() ? maintain(id, process, to_arm, plan_for(process))
                                 : tracees_.detach(id.tid);
    should_trace(stopped, now) ? Tracees::resume(id.tid) : tracees_.detach(id.tid);
}

void TimerStops::resume_after_exec(ThreadId id) {
    forget_process(id.pid);
    if (!may_inject_ || is_finishing_) return tracees_.detach(id.tid);
    if (!debugger::run_to_end_of_call(id.tid)) return tracees_.release_all();
    // Nothing is known about the new program yet, so its first timer counts only user time, which
    // is always safe. A program that soon exits or calls exec again is never traced.
    Thread& thread = thread_for(id);
    thread.traced_from_cpu = thread.cpu + kWorthTimers;
    maintain(id, processes_.at(id.pid), {id.tid}, {interval_ + 2 * tick(), true});
}

void TimerStops::begin_to_finish() {
    is_finishing_ = has_changes_ = true;
    for (auto& [pid, process] : processes_) {
        process.next_try = 0;
        process.ticks = TickWatch(pid);
        active_.insert(process.threads.begin(), process.threads.end());
    }
}

bool TimerStops::has_timers() const {
    return std::ranges::any_of(processes_, [](const auto& entry) {
        return !entry.second.timers.is_empty() && os::owner_of(entry.first);
    });
}

}  // namespace sonde::engines::timer
