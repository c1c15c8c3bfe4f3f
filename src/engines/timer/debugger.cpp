#include "engines/timer/debugger.hpp"

#include <algorithm>
#include <csignal>

#include "in_process/signals/cpu_timer.hpp"
#include "os/clock.hpp"

namespace sonde::engines::timer {
namespace {

using debugger::Stop;
using journal::WalkEnd;

/// How long traced threads may wait for a recorder that is busy with something else.
constexpr Nanoseconds kLongestAbsence = 20 * kMillisecond;
constexpr Nanoseconds kTimeToExec = 200 * kMillisecond;

bool is_pause_pending() {
    sigset_t pending{};
    return ::sigpending(&pending) == 0 && ::sigismember(&pending, SIGTSTP) == 1;
}

}  // namespace

Result<std::unique_ptr<TimerDebugger>> TimerDebugger::create(bool has_perf,
                                                             ParkedThreadSource* parking) {
    SONDE_TRY(check_proc());
    if (os::has_unshared_pids())
        return fail("it needs a thread, which `unshare --pid` rules out. Add --fork");
    return std::make_unique<TimerDebugger>(has_perf, parking);
}

TimerDebugger::TimerDebugger(bool has_perf, ParkedThreadSource* parking)
    : has_perf_(has_perf),
      parking_(parking),
      may_trace_(!debugger::is_ptrace_filtered()),
      tracees_(
          [this](uint32_t tid, const siginfo_t& info) {
              return RemoteTimers::has_sent(info) || overflows_.has_sent(tid, info);
          },
          [this](ThreadId id) {
              auto known = programs_.find(id.pid);
              return known == programs_.end() || status_or_blank(id).image == known->second.image;
          },
          may_inject_) {}

TimerDebugger::~TimerDebugger() {
    // Timers that are left in the target do nothing, but each counts against the user's `ulimit
    // -i`.
    constexpr Nanoseconds kTimeToFinish = 50 * kMillisecond;
    parking_ = nullptr;
    timers_.begin_to_finish();
    for (Nanoseconds end = monotonic_now() + kTimeToFinish;
         timers_.has_timers() && monotonic_now() < end;) {
        drive([&] { sleep(-1, kMillisecond / 5, false); });
    }
}

const TimerDebugger::Program& TimerDebugger::program_of(ThreadId id, const os::TaskStatus& now) {
    uint64_t image = now.image;
    auto [entry, added] = programs_.try_emplace(id.pid);
    Program& program = entry->second;
    // The stub of a new program may have announced itself only now.
    if (!added && (image == 0 || image == program.image) &&
        (program.method == StopMethod::kParking || !parks(id.pid)))
        return program;
    auto lock = thread_.lock();
    if (!added) tracees_.release(id.pid);
    timers_.forget_process(id.pid);
    overflows_.forget(id.pid);
    if (parks(id.pid)) return program = {image, StopMethod::kParking};
    auto state = ThreadState::of(id.tid);
    if (!may_trace_ || image == 0 || !state)
        return program = {image, StopMethod::kNone, WalkEnd::kNotPermitted};
    if (checks_leaks(id.tid)) return program = {image, StopMethod::kNone};
    return program = {image, has_perf_ && OverflowSignal::may_signal(*state) ? StopMethod::kOverflow
                                                                             : StopMethod::kTimers};
}

TimerDebugger::StopMethod TimerDebugger::known_method(uint32_t pid) const {
    auto found = programs_.find(pid);
    return found != programs_.end() ? found->second.method : StopMethod::kNone;
}

void TimerDebugger::follow(uint32_t pid, bool is_old) {
    ProcDebugger::follow(pid, is_old);
    if (is_old || !awaits_execs_) return;
    ThreadId id{pid, pid};
    drive([&] {
        if (tracees_.seize(id) == 0) awaited_execs_[id.tid] = monotonic_now() + kTimeToExec;
    });
}

std::vector<std::string> TimerDebugger::take_warnings() {
    auto lock = thread_.lock();
    return tracees_.take_warnings();
}

void TimerDebugger::forget(ThreadId id) {
    auto lock = thread_.lock();
    overflows_.forget(id.tid);
    timers_.forget(id);
    tracees_.forget(id.tid);
    if (last_unasked_stop_.id.tid == id.tid) last_unasked_stop_ = {};
    wanted_waits_.erase(id.tid);
    refused_waits_.erase(id.tid);
    if (id.tid == id.pid) programs_.erase(id.pid);
    ProcDebugger::forget(id);
}

Result<> TimerDebugger::request_stop(ThreadId id) {
    // Until its exec, our child still runs Sonde's own code.
    if (awaited_execs_.contains(id.tid)) return {};
    os::TaskStatus now = status_or_blank(id);
    StopMethod method = program_of(id, now).method;
    if (method == StopMethod::kNone) return Error{{}, EPERM};
    if (method == StopMethod::kTimers) timers_.note_activity(id, true);
    if (method != StopMethod::kOverflow) return {};
    if (!is_driving_ || is_pausing_ || family().expects_tracer(id.pid)) return Error{{}, EAGAIN};
    if (overflows_.pending_count() == 0) has_request_on_other_cpu_ = false;
    has_request_on_other_cpu_ |= !shares_our_cpu(now);
    return overflows_.request(id);
}

void TimerDebugger::note_burst(ThreadId id) {
    if (!awaited_execs_.contains(id.tid) && program_of(id).method == StopMethod::kTimers)
        timers_.note_activity(id, false);
}

std::optional<WalkEnd> TimerDebugger::obstacle(ThreadId id) {
    auto found = programs_.find(id.pid);
    if (found == programs_.end()) return std::nullopt;
    // The process has made itself undumpable, so its memory cannot be read at a stop.
    if (found->second.method == StopMethod::kTimers && status_or_blank(id).image == 0) {
        auto lock = thread_.lock();
        tracees_.release(id.pid);
        timers_.forget_process(id.pid);
        found->second = {0, StopMethod::kNone, WalkEnd::kNotPermitted};
    }
    if (found->second.method == StopMethod::kNone) return found->second.obstacle;
    return found->second.method == StopMethod::kOverflow ? overflows_.obstacle(id.tid)
                                                         : timers_.obstacle(id.tid);
}

bool TimerDebugger::samples_kernel_time(ThreadId id) {
    return known_method(id.pid) != StopMethod::kOverflow && timers_.samples_kernel_time(id);
}

Result<> TimerDebugger::request_stop_in_wait(ThreadId id, const Position& position) {
    if (refused_waits_.erase(id.tid) != 0 || !may_trace_ ||
        !Tracees::is_harmless_to_interrupt(id, position, *this) ||
        program_of(id).method == StopMethod::kNone || (parks(id.pid) && checks_leaks(id.tid)))
        return Error{{}, EPERM};
    wanted_waits_[id.tid] = id;
    return {};
}

void TimerDebugger::stop_waiting_threads() {
    std::erase_if(stopping_waits_, [&](uint32_t tid) { return !tracees_.is_interrupted(tid); });
    for (auto [tid, id] : std::exchange(wanted_waits_, {})) {
        if (!is_pausing_ && tracees_.interrupt_wait(id, *this)) {
            stopping_waits_.insert(tid);
        } else if (peek(id)) {
            refused_waits_.insert(tid);
        }
    }
}

bool TimerDebugger::is_stopping(ThreadId id) const {
    auto lock = thread_.lock();
    return overflows_.is_pending(id.tid) || wanted_waits_.contains(id.tid) ||
           tracees_.is_interrupted(id.tid);
}

size_t TimerDebugger::stopping_count() const {
    auto lock = thread_.lock();
    return overflows_.pending_count() + wanted_waits_.size() + tracees_.interrupted_count();
}

void TimerDebugger::on_exec(ThreadId id) {
    awaited_execs_.erase(id.tid);
    // After an exec, this tid's perf event may be another thread's, and no event's signal may reach
    // the new program.
    overflows_.cancel_all();
    overflows_.forget(id.tid);
    programs_.erase(id.pid);
    if (program_of(id).method == StopMethod::kTimers) return timers_.resume_after_exec(id);
    tracees_.detach(id.tid);
}

std::optional<Stop> TimerDebugger::next_stop() {
    using Cause = Tracees::Halt::Cause;
    if (found_stop_) return std::exchange(found_stop_, std::nullopt);
    auto parked = parking_ != nullptr ? parking_->next_parked() : std::nullopt;
    is_last_stop_parked_ = parked.has_value();
    if (parked) return parked;
    while (auto halt = tracees_.next()) {
        ThreadId id = halt->id;
        if (halt->cause == Cause::kExec) {
            on_exec(id);
            continue;
        }
        bool is_wanted = stopping_waits_.erase(id.tid) != 0;
        bool is_unbiased =
            known_method(id.pid) != StopMethod::kOverflow || overflows_.is_carried(id.tid);
        is_wanted |= overflows_.note_stop(id.tid);
        is_last_stop_lasting_ = halt->cause == Cause::kJobControl;
        if (known_method(id.pid) == StopMethod::kTimers && !is_last_stop_lasting_)
            is_wanted |= timers_.on_halt(*halt);
        if (is_wanted && !halt->is_displaced) return Stop{id, halt->position, is_unbiased};
        resume_traced(id);
    }
    overflows_.expire();
    stop_waiting_threads();
    if (!is_pausing_) timers_.serve();
    auto is_overdue = [](auto entry) { return monotonic_now() > entry.second; };
    if (std::erase_if(awaited_execs_, is_overdue) != 0) tracees_.release_all();
    return std::nullopt;
}

void TimerDebugger::resume_traced(ThreadId id) {
    StopMethod method = is_last_stop_lasting_ ? StopMethod::kNone : known_method(id.pid);
    if (method == StopMethod::kOverflow) return overflows_.resume(id);
    // An exec that we did not see would have deleted the timers, whose ids may be the program's
    // now.
    auto is_same_program = [&] {
        return program_of(id).method == StopMethod::kTimers && timers_.knows(id.tid);
    };
    if (method == StopMethod::kTimers) return timers_.resume(id, is_same_program);
    tracees_.detach(id.tid);
}

void TimerDebugger::resume(const Stop& stop) {
    stood_still_ = !is_last_stop_parked_ || parking_->release_parked();
    if (!is_last_stop_parked_) resume_traced(stop.id);
    if (known_method(stop.id.pid) == StopMethod::kOverflow) return;
    auto now = status(stop.id);
    if (!now || shares_our_cpu(*now)) return;
    next_unasked_stop_ = monotonic_now() + timers_.interval();
    last_unasked_stop_ = stop;
}

void TimerDebugger::warm_caches() {
    std::array<uint8_t, 16 * kKiB> buffer{};
    const Stop& last = last_unasked_stop_;
    if (last.position && activity(last.id))
        read(last.id, debugger::stack_pointer(*last.position), buffer);
}

bool TimerDebugger::await_tick(int wake, Nanoseconds timeout) {
    // CPU timers expire at scheduler ticks. Wake before the tick, since our wake-up latency would
    // about double the thread's pause.
    constexpr Nanoseconds kLead = 130'000;
    constexpr Nanoseconds kStopsWithin = 70'000;
    Nanoseconds now = monotonic_now();
    Nanoseconds tick = in_process::tick();
    Nanoseconds reach = tick - tick / 8;
    Nanoseconds tick_at = next_multiple(0, tick, std::max(now, next_unasked_stop_ - reach));
    if (!is_driving_ || tick_at > next_unasked_stop_ + reach || tick_at - kLead > now + timeout)
        return false;
    sleep_until_stop(wake, tick_at - kLead - now);
    bool is_early = monotonic_now() < tick_at - kLead;
    if (!is_early) warm_caches();
    do {
        found_stop_ = next_stop();
    } while (!found_stop_ && !is_early && monotonic_now() < tick_at + kStopsWithin);
    return true;
}

void TimerDebugger::wait(int wake, Nanoseconds timeout) {
    // A thread on another CPU stops within this, and sleeping would add our wake-up latency to its
    // pause.
    constexpr Nanoseconds kSpin = 150'000;
    Nanoseconds now = monotonic_now();
    if (overflows_.pending_count() != 0 && has_request_on_other_cpu_ &&
        now < overflows_.pending_since() + kSpin)
        return;
    if (Nanoseconds due = timers_.due(); due != 0) timeout = std::min(timeout, due - now);
    if (stopping_count() != 0) return Tracees::await_stop(timeout);
    is_pausing_ = is_driving_ && !tracees_.all().empty() && is_pause_pending();
    if (is_pausing_) return tracees_.release_all();
    if (!await_tick(wake, timeout)) sleep_until_stop(wake, timeout);
}

void TimerDebugger::sleep_until_stop(int wake, Nanoseconds timeout) {
    bool traces = is_driving_ && !tracees_.all().empty();
    auto is_parking = [](const auto& entry) { return entry.second.method == StopMethod::kParking; };
    bool may_park = parking_ != nullptr && (parking_->parks_for_kernel_time() ||
                                            std::ranges::any_of(programs_, is_parking));
    if (may_park && !traces) {
        // Ctrl-Z can stop us only here.
        sleep(-1, 0, true);
        return parking_->await_parking(timeout);
    }
    // No single system call can wait for both a parked thread and a ptrace stop, so poll.
    sleep(wake, may_park ? std::min(timeout, kMillisecond / 5) : timeout, !traces);
}

bool TimerDebugger::run_traced(const std::function<void()>& work) {
    bool should_end = false;
    thread_.run([&](bool is_new) {
        if (is_new) {
            tracees_.clear();
            timers_.note_release();
        }
        is_driving_ = true;
        work();
        // No request may outlast `work`, and no thread may be detached with a ptrace stop that we
        // have not handled.
        overflows_.cancel_pending();
        do {
            while (auto stop = next_stop()) resume(*stop);
            if (tracees_.interrupted_count() != 0) Tracees::await_stop(kMillisecond / 10);
        } while (tracees_.interrupted_count() != 0);
        is_driving_ = false;
        should_end = tracees_.should_end_thread();
        if (should_end) return Nanoseconds{0};
        return tracees_.all().empty()   ? kSecond
               : awaited_execs_.empty() ? kLongestAbsence
                                        : kTimeToExec;
    });
    if (!should_end) return false;
    thread_.end();
    tracees_.clear();
    return true;
}

void TimerDebugger::drive(const std::function<void()>& work) {
    // If the tracer thread has exited, start a new one at once to trace the active threads again.
    if (run_traced(work) && !is_pausing_ && timers_.has_timers()) run_traced([] {});
}

}  // namespace sonde::engines::timer
