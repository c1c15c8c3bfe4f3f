#include "engines/suspend/engine.hpp"

#include <cerrno>

namespace sonde::engines::suspend {
namespace {

using Call = debugger::Position::Call;
using State = os::TaskStatus::State;

/// How long to spin for a stop. A thread that is running on another CPU stops well within this, and
/// sleeping would add our wake-up latency to its pause.
constexpr Nanoseconds kSpin = kMillisecond / 10;
/// Polling idle threads may take the interval divided by this.
constexpr int kIdleShare = 5;
constexpr size_t kLeastPolls = 32;
/// Unsampled CPU time is written once this much has accumulated.
constexpr Nanoseconds kUnsampledBatch = 20 * kMillisecond;
/// A few refused stops are normal while a thread exits or calls exec.
constexpr int kManyRefusals = 20;

}  // namespace

SuspendEngine::SuspendEngine(debugger::Debugger& debugger, tracking::Tracker& tracker,
                             Options options)
    : debugger_(debugger),
      tracker_(tracker),
      options_(std::move(options)),
      targets_(debugger, tracker, runtimes_, [this](uint32_t pid) {
          for (auto& [tid, thread] : threads_) {
              if (thread.id.pid == pid) drop_wait(thread, clock_.now());
          }
      }) {
    debugger_.set_interval(options_.interval);
}

void SuspendEngine::set_interval(Nanoseconds interval) {
    debugger_.set_interval(options_.interval = interval);
}

void SuspendEngine::add_births() {
    if (options_.is_guest) return;
    for (const debugger::Birth& birth : debugger_.births()) add(birth, false);
}

void SuspendEngine::add(const debugger::Birth& birth, bool is_guest) {
    if (threads_.contains(birth.id.tid)) remove(birth.id.tid);
    auto status = debugger_.status(birth.id);
    auto activity = debugger_.activity(birth.id);
    if (!status || !activity || status->state == State::kDead) return debugger_.forget(birth.id);
    Nanoseconds now = clock_.now();
    debugger::Activity before = birth.is_old ? *activity : debugger::Activity{};
    Nanoseconds start = now - (activity->cpu - before.cpu) - (activity->delay - before.delay);
    targets_.add(birth, *status, start, is_guest);
    threads_.emplace(birth.id.tid, Thread{.id = birth.id,
                                          .born = status->born,
                                          .account = {before, start},
                                          .seen = *activity,
                                          .polled_at = start,
                                          .alive_at = now,
                                          .waiting_tid = birth.id.tid});
    running_.insert(birth.id.tid);
}

void SuspendEngine::remove(uint32_t tid) {
    Thread& thread = threads_.at(tid);
    Nanoseconds now = thread.alive_at;
    debugger::ThreadId id = thread.id;
    drop_wait(thread, now);
    held_blame_.on_exit({id.pid, id.tid, now});
    write_unsampled_time(thread, now);
    if (follows(id.pid)) ended_cpu_time_ += thread.account.cpu_used(thread.seen);
    threads_.erase(tid);
    running_.erase(tid);
    wait_reader_.forget(id);
    debugger_.forget(id);
    targets_.remove(id, now);
    if (targets_.has(id.pid)) return;
    unseen_time_.erase(id.pid);
    refused_.erase(id.pid);
}

void SuspendEngine::note_final_clock(tracking::Moment exit, Nanoseconds cpu, Nanoseconds period) {
    auto found = threads_.find(exit.tid);
    if (found == threads_.end())
        return tracker_.add_balance(exit, cpu, journal::WalkEnd::kByChance);
    Thread& thread = found->second;
    thread.seen.cpu = std::max(thread.seen.cpu, cpu);
    thread.alive_at = std::max(thread.alive_at, exit.time);
    if (!thread.obstacle && thread.account.uncounted_cpu(thread.seen) < 2 * period)
        tracker_.add_balance(exit, thread.account.take_rest(thread.seen),
                             journal::WalkEnd::kByChance);
}

void SuspendEngine::abandon(uint32_t pid) {
    targets_.leave_to_other(pid);
    std::vector<uint32_t> tids;
    for (auto& [tid, thread] : threads_) {
        if (thread.id.pid != pid) continue;
        // Discard the remaining time. It belongs to the program before the exec, which the tracker
        // has already ended.
        thread.account.take_rest(thread.seen);
        thread.in_kernel = 0;
        thread.wait.reset();
        tids.push_back(tid);
    }
    for (uint32_t tid : tids) remove(tid);
}

void SuspendEngine::poll(int wake, Nanoseconds timeout) {
    debugger_.drive([&] {
        wait_and_run_round(wake, timeout);
        await_stops();
    });
    for (std::string& warning : debugger_.take_warnings())
        tracker_.sink().write(journal::NoteEvent{std::move(warning)});
}

void SuspendEngine::serve_stops() {
    debugger_.drive([&] { await_stops(); });
}

void SuspendEngine::await_stops() {
    if (debugger_.interrupts()) return;
    for (collect_stops(); debugger_.stopping_count() != 0; collect_stops())
        debugger_.wait(-1, kSpin);
}

void SuspendEngine::wait_and_run_round(int wake, Nanoseconds timeout) {
    collect_stops();
    debugger_.wait(wake, std::min(timeout, next_round_ - clock_.now()));
    round_start_ = clock_.now();
    collect_stops();
    if (round_start_ < next_round_) return;
    was_recorder_stalled_ = next_round_ != 0 && round_start_ - next_round_ > kLongestWait;
    Nanoseconds step = (usual_lateness_ + kSpin / 4) / 16;
    usual_lateness_ += round_start_ - next_round_ > usual_lateness_ ? step : -3 * step;
    usual_lateness_ = std::clamp<Nanoseconds>(usual_lateness_, 0, options_.interval / 16);
    run_round();
    // The gap is random, to avoid aliasing with periodic behaviour in the target.
    Nanoseconds interval = options_.interval;
    next_round_ = std::max(next_round_, round_start_ - interval / 4) +
                  std::uniform_int_distribution(interval / 2, interval * 3 / 2)(random_);
}

Nanoseconds SuspendEngine::timer_window() const { return std::max(kSpin / 2, 2 * usual_lateness_); }

void SuspendEngine::run_round() {
    add_births();
    auto visit = [&](uint32_t tid) {
        // The other engine may have reported the thread's exit since the round began.
        if (!has(tid)) return;
        Thread& thread = threads_.at(tid);
        if (!poll_thread(thread)) {
            // Give the other engine one round to report the exit, with the thread's last clock.
            if (!options_.is_guest || std::exchange(thread.was_missed, true)) remove(tid);
            return;
        }
        thread.is_running ? static_cast<void>(running_.insert(tid))
                          : static_cast<void>(running_.erase(tid));
        if (debugger_.stopping_count() != 0) collect_stops();
    };
    for (uint32_t tid : std::vector(running_.begin(), running_.end())) visit(tid);
    Nanoseconds end = clock_.now() + options_.interval / kIdleShare;
    size_t count = threads_.size();
    size_t polls = 0;
    for (; polls < count && !threads_.empty() && (polls < kLeastPolls || clock_.now() < end);
         polls++) {
        auto next = threads_.upper_bound(last_idle_);
        if (next == threads_.end()) next = threads_.begin();
        last_idle_ = next->first;
        if (next->second.polled_at < round_start_) visit(last_idle_);
    }
    held_blame_.advance(round_start_);
    has_poll_backlog_ = polls < count && count > kLeastPolls;
}

bool SuspendEngine::poll_thread(Thread& thread) {
    Nanoseconds now = clock_.now();
    thread.poll_gap = now - std::exchange(thread.polled_at, now);
    if (thread.is_running) thread.account.note_runnable(thread.poll_gap);
    if (debugger_.is_stopping(thread.id) || now < thread.no_stop_before) return true;
    auto activity = debugger_.activity(thread.id);
    if (!activity) return false;
    // The CPU clock of a thread that stays on its CPU advances only at scheduler ticks.
    bool must_ask_again = thread.is_running && !debugger_.interrupts();
    if (*activity == thread.seen && !thread.is_unseen && !must_ask_again) {
        thread.alive_at = now;
        if (!thread.is_running) poll_waiting(thread, now);
        return true;
    }
    auto status = debugger_.status(thread.id);
    if (!status || status->born != thread.born) return false;
    thread.switches_often = activity->timeslices > thread.seen.timeslices + 1;
    thread.seen = *activity;
    if (status->state == State::kDead) return false;
    thread.alive_at = now;
    end_wait(thread, now);
    if (options_.records_waits && was_recorder_stalled_)
        write_unseen_wait(thread, thread.account.take_wait(*activity, now), now);
    thread.has_just_woken = !std::exchange(thread.is_running, status->state == State::kRunning);
    thread.cpu = status->cpu;
    thread.shares_our_cpu = debugger_.shares_our_cpu(*status);
    thread.is_unseen = !targets_.update(thread.id, *status, now);
    // Its state is out of date by now. To look only at threads that were waiting then would slight
    // short waits.
    if (thread.is_running && !thread.is_unseen && thread.has_waited_lately(now) &&
        begin_wait(thread, now))
        thread.is_running = false;
    if (thread.is_unseen) {
        note_refusal(thread);
    } else if (thread.is_running) {
        ask_to_stop(thread);
    } else {
        debugger_.note_burst(thread.id);
        if (has_poll_backlog_ && debugger_.interrupts())
            unseen_time_[thread.id.pid] += thread.account.take_cpu(*activity);
        poll_waiting(thread, now);
    }
    if (!debugger_.samples_kernel_time(thread.id)) thread.account.note_kernel_time(status->kernel);
    note_obstacle(thread, now);
    return true;
}

void SuspendEngine::note_obstacle(Thread& thread, Nanoseconds now) {
    thread.obstacle = debugger_.obstacle(thread.id);
    if (!thread.obstacle && thread.refusals >= kManyRefusals)
        thread.obstacle = journal::WalkEnd::kNotPermitted;
    if (thread.obstacle && thread.account.uncounted_cpu(thread.seen) >= kUnsampledBatch)
        write_unsampled_time(thread, now);
}

Nanoseconds SuspendEngine::without_kernel_time(Thread& thread, Nanoseconds cpu, Nanoseconds time) {
    Nanoseconds part = thread.account.take_kernel_part(cpu);
    thread.in_kernel += part;
    // Until then, a stop for time in the kernel may still claim it.
    if (thread.in_kernel >= std::max(kUnsampledBatch, 2 * options_.interval))
        write_kernel_time(thread, time);
    return cpu - part;
}

Nanoseconds SuspendEngine::claim_kernel_time(Thread& thread, Nanoseconds length) {
    if (targets_.process(thread.id).keeps_kernel_samples) return 0;
    Nanoseconds set_aside = std::min(length, thread.in_kernel);
    thread.in_kernel -= set_aside;
    thread.account.prepay_kernel_time(length - set_aside);
    return length;
}

Nanoseconds SuspendEngine::claim_cpu_time(Thread& thread, debugger::Activity now, Nanoseconds time,
                                          Nanoseconds period) {
    Nanoseconds cpu = without_kernel_time(thread, thread.account.take_cpu(now), time);
    cpu = thread.account.even_out(cpu, std::max(options_.interval, period));
    return cpu + share_of_unseen_time(thread, cpu);
}

void SuspendEngine::write_kernel_time(Thread& thread, Nanoseconds time) {
    Nanoseconds cpu = std::exchange(thread.in_kernel, 0);
    const tracking::Tracker::Process* process = tracker_.find(thread.id.pid);
    if (process == nullptr || !process->keeps_kernel_samples)
        tracker_.add_unsampled({thread.id.pid, thread.id.tid, time}, cpu,
                               journal::WalkEnd::kInKernel);
}

void SuspendEngine::write_unsampled_time(Thread& thread, Nanoseconds time) {
    tracking::Moment moment{thread.id.pid, thread.id.tid, time};
    Nanoseconds rest = without_kernel_time(thread, thread.account.take_rest(thread.seen), time);
    write_kernel_time(thread, time);
    tracker_.add_unsampled(moment, rest,
                           thread.obstacle.value_or(journal::WalkEnd::kBetweenSamples));
}

uint32_t SuspendEngine::tid_for(const Thread& thread, Nanoseconds time) {
    const runtimes::LogicalThread* logical = walker_.logical_thread();
    return logical != nullptr ? runtimes_.tid_for({thread.id.pid, thread.id.tid, time}, *logical)
                              : thread.id.tid;
}

void SuspendEngine::ask_to_stop(Thread& thread) {
    if (Result<> asked = debugger_.request_stop(thread.id); !asked) {
        thread.is_unseen = true;
        if (asked.error().code == EPERM) note_refusal(thread);
        return;
    }
    thread.refusals = 0;
    thread.timer_fired_at = round_start_ - next_round_ < timer_window() ? round_start_ : 0;
    if (!debugger_.interrupts()) return;
    for (Nanoseconds end = clock_.now() + (thread.shares_our_cpu ? 0 : kSpin);
         debugger_.is_stopping(thread.id) && clock_.now() < end;)
        collect_stops();
}

void SuspendEngine::note_refusal(Thread& thread) {
    if (++thread.refusals != kManyRefusals || !thread.is_running ||
        !refused_.insert(thread.id.pid).second)
        return;
    if (Result<> possible = debugger::check_stoppable(thread.id.pid);
        !possible && debugger_.status(thread.id))
        tracker_.sink().write(journal::NoteEvent{possible.error().message});
}

void SuspendEngine::collect_stops() {
    while (auto stop = debugger_.next_stop()) {
        // A short thread can be gone before the other engine reports it.
        if (stop->period != 0 && !has(stop->id.tid) && targets_.has(stop->id.pid))
            add({stop->id, 0, false}, !follows(stop->id.pid));
        auto thread = threads_.find(stop->id.tid);
        if (thread != threads_.end() &&
            !wait_reader_.take(*stop, targets_.process(stop->id).space) && stop->position) {
            sample(thread->second, *stop);
        } else {
            if (thread == threads_.end() && options_.on_other_stop) options_.on_other_stop(*stop);
            debugger_.resume(*stop);
        }
    }
}

bool SuspendEngine::is_valid_cpu_sample(const Thread& thread, const debugger::Position& position,
                                        debugger::Activity now, Nanoseconds time) const {
    // If the thread was off the CPU at the request, its stack shows where it last blocked or was
    // preempted, which is biased. Only preemption by our own timer's wake-up happens at a random
    // place.
    if (now.timeslices == thread.seen.timeslices) return true;
    if (position.call == Call::kInterrupted) return false;
    Nanoseconds queued_at = time - (now.delay - thread.seen.delay);
    bool made_way_for_us = thread.shares_our_cpu && thread.timer_fired_at != 0 &&
                           queued_at > thread.timer_fired_at - timer_window();
    bool may_have_woken = position.call != Call::kNone && thread.account.has_slept(now, time);
    if (made_way_for_us) return !may_have_woken || position.call == Call::kWork;
    // If the recorder never gets a CPU on time, a biased sample is better than none.
    return !may_have_woken &&
           thread.account.uncounted_cpu(now) > std::max(kLongestWait / 2, 4 * options_.interval);
}

Nanoseconds SuspendEngine::share_of_unseen_time(const Thread& thread, Nanoseconds own) {
    // With many threads, most short bursts of work end between two polls, and get no sample. So a
    // burst that is sampled stands for the whole gap since the last poll, and for an eighth of the
    // process's other unseen time.
    constexpr int kDrain = 8;
    auto unseen = unseen_time_.find(thread.id.pid);
    if (unseen == unseen_time_.end() || !thread.has_just_woken) return 0;
    Nanoseconds share = std::min(
        unseen->second, std::max<Nanoseconds>(thread.poll_gap - own, 0) + unseen->second / kDrain);
    unseen->second -= share;
    return share;
}

void SuspendEngine::sample(Thread& thread, const debugger::Stop& stop) {
    Nanoseconds start = clock_.now();
    const debugger::Position& position = *stop.position;
    Address leaf = debugger::stack_pointer(position);
    debugger::Activity activity = debugger_.activity(thread.id).value_or(thread.seen);
    bool counts = (debugger_.interrupts() || thread.refusals == 0) &&
                  (stop.is_unbiased || is_valid_cpu_sample(thread, position, activity, start));
    const Mappings& mappings = targets_.mappings(thread.id);
    thread.copy_plan.note_load(mappings.last_load(start));
    auto size =
        mappings.has_unloaded_lately(start) ? std::nullopt : thread.copy_plan.size_from(leaf);
    auto decode = [&] {
        return targets_.walk_revalidated(
            thread.id, !size,
            [&](const tracking::AddressSpace& space) { return walker_.walk(space); });
    };
    std::optional<tracking::RawStack> stack;
    if (counts && size) walker_.copy(stopped_at(thread.id, position), *size);
    if (counts && !size) {
        walker_.read_live(stopped_at(thread.id, position));
        stack = decode();
    }
    auto waiters = thread.past_waiters.take_those_for_held_locks(debugger_, thread.id, start);
    // Measure before resuming, since the resumed thread may preempt us.
    Nanoseconds held = clock_.now() - start;
    debugger_.resume(stop);
    Nanoseconds end = clock_.now();
    if (!debugger_.stood_still()) return;
    // An unrequested stop may be the first sign that a wait has ended.
    end_wait(thread, start);
    if (thread.obstacle && thread.account.uncounted_cpu(activity) > 4 * options_.interval) {
        // One sample cannot stand for a long unsampled stretch, so it keeps only one interval.
        thread.seen = {activity.cpu - options_.interval};
        write_unsampled_time(thread, start);
    }
    thread.obstacle.reset();
    thread.seen = activity;
    thread.alive_at = start;
    thread.account.note_stop(activity, start, end);
    Nanoseconds least_gap = runtimes_.of(thread.id.pid) == nullptr ? options_.native_gap : 0;
    thread.no_stop_before =
        end + std::clamp(debugger::kRunsPerStop * held, least_gap, kLongestWait);
    if (counts && size) stack = decode();
    if (!stack) return;

    thread.copy_plan.learn(walker_, leaf);
    // Drop the truncated stack. Its time goes to the next sample, which is walked live.
    if (walker_.fell_short()) return;
    stack->is_in_kernel = stop.in_kernel != 0;
    tracking::Weight weight{stack->is_in_kernel
                                ? claim_kernel_time(thread, stop.in_kernel)
                                : claim_cpu_time(thread, activity, start, stop.period)};
    if (options_.records_waits) weight.waited = thread.account.take_delay(activity, start);
    if (weight.cpu + weight.waited == 0) return;
    // A first stop comes half a period into a thread's life on average. It also stands for the time
    // after the last stop, and for threads that are too short to get any.
    if (!stack->is_in_kernel && thread.account.cpu_used(activity) < stop.period) {
        tracker_.add_balance({thread.id.pid, thread.id.tid, start}, weight.cpu - stop.period,
                             journal::WalkEnd::kByChance);
        weight.cpu = stop.period;
    }
    tracker_.sample(targets_.process(thread.id), {thread.id.pid, tid_for(thread, start), start},
                    *stack, weight, thread.cpu);
    blame_sample(thread, waiters, start);
}

bool SuspendEngine::targets_gone() {
    if (threads_.size() > 1) return false;
    if (!threads_.empty() && !poll_thread(threads_.begin()->second))
        remove(threads_.begin()->first);
    if (threads_.empty()) add_births();
    return threads_.empty();
}

Nanoseconds SuspendEngine::measure_cpu_time() const {
    Nanoseconds total = ended_cpu_time_;
    for (const auto& [tid, thread] : threads_) {
        if (follows(thread.id.pid)) total += thread.account.cpu_used(thread.seen);
    }
    return total;
}

void SuspendEngine::stop() {
    debugger_.drive([&] {
        for (Nanoseconds end = clock_.now() + kLongestWait;
             debugger_.stopping_count() != 0 && clock_.now() < end;) {
            debugger_.wait(-1, kSpin);
            collect_stops();
        }
    });
    Nanoseconds now = clock_.now();
    for (auto& [tid, thread] : threads_) {
        debugger::Activity activity = debugger_.activity(thread.id).value_or(thread.seen);
        if (thread.wait && activity == thread.seen)
            thread.waited += thread.account.take_wait(activity, now);
        thread.seen = activity;
        drop_wait(thread, now);
        write_unsampled_time(thread, now);
    }
    // A runtime whose threads only wait may have had just one try to attach. Try again, or warn.
    for (uint32_t pid : targets_.pids()) {
        if (auto status = debugger_.status({pid, pid}); status && status->image != 0)
            runtimes_.update({pid, pid}, true);
    }
}

}  // namespace sonde::engines::suspend
