#include "decoders/perf/waits.hpp"

#include <algorithm>
#include <bit>

namespace sonde::decoders {
namespace {

using journal::WaitKind;

/// A long wait is written in parts, so that a crash loses little and the timeline shows it.
constexpr Nanoseconds kLongestWait = 100 * kMillisecond;
/// More unseen time than this many intervals is no longer chance, and is written as such.
constexpr int kMostUnseen = 256;
/// Nor is it chance if a wait of this many intervals goes unseen.
constexpr int kLongestSampled = 16;
/// Reading a wait from outside takes up to about this long, so shorter ones are seldom read.
constexpr Nanoseconds kLongestRead = 40'000;

}  // namespace

Waits::Thread& Waits::thread_at(tracking::Moment moment) {
    auto [entry, is_new] = threads_.try_emplace(moment.tid);
    Thread& thread = entry->second;
    thread.pid = moment.pid;
    if (is_new) thread.since = moment.time;
    return thread;
}

void Waits::add_old(tracking::Moment moment) { on_switch_out(moment, false, 0); }

void Waits::set_running(uint32_t tid, Thread& thread, Nanoseconds time) {
    thread.state = State::kRunning;
    thread.since = time;
    thread.stack.reset();
    thread.read_at = thread.missed_at = thread.woken_at = thread.blamed_until = 0;
    thread.chance = Chance::kNone;
    thread.may_be_killed = thread.is_reread = thread.lacks_owner = false;
    if (thread.trail.cause().follows_owner) locked_out_.erase(tid);
    thread.trail = tracking::OwnerTrail(time);
    thread.blame.clear();
    if (!sleepers_.empty()) sleepers_.erase(tid);
    unread_.erase(tid);
}

void Waits::on_stack(tracking::Moment moment, const tracking::RawStack& stack,
                     const tracking::WaitCause& cause, bool is_thinned) {
    Thread& thread = thread_at(moment);
    set_running(moment.tid, thread, moment.time);
    thread.stack.emplace(stack);
    thread.chance = is_thinned ? Chance::kDrawn : Chance::kNone;
    thread.trail.look(cause, moment.time);
}

void Waits::on_switch_out(tracking::Moment moment, bool preempted, uint32_t cpu) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread, moment.time);
    thread.state = preempted ? State::kReady : State::kWaiting;
    thread.since = moment.time;
    thread.cpu = cpu;
    if (!thread.stack) thread.trail = tracking::OwnerTrail(moment.time);
    if (preempted) return;
    if (!has_wake_ups_) handovers_.add(moment.time);
    // What runs after this wait has nothing to do with a delay before it.
    if (!has_wake_ups_) thread.unknown_delay += std::exchange(thread.delay, 0);
    bool needs_owner = !has_wake_ups_ && thread.trail.cause().futex != 0;
    if (!thread.stack || lacks_memory(thread.stack->view().end) || needs_owner)
        unread_.insert(moment.tid);
    if (thread.stack) note_sleeper(moment.tid, thread);
    if (auto reading = std::exchange(thread.early_reading, std::nullopt);
        reading && reading->time > moment.time)
        adopt(moment.tid, thread, *std::move(reading));
}

void Waits::on_switch_in(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    if (!has_wake_ups_ && thread.state == State::kWaiting) handovers_.add(moment.time);
    // The stack is that of a later wait.
    if (moment.time <= thread.read_at) {
        thread.early_reading = {*std::move(thread.stack), thread.trail.cause(), thread.read_at,
                                thread.chance};
        thread.stack.reset();
        locked_out_.erase(moment.tid);
        thread.trail = tracking::OwnerTrail(thread.trail.start());
    }
    if (!has_wake_ups_ && thread.stack && thread.read_at != 0)
        thread.final_delay = std::min(source_->delay_until(moment), moment.time - thread.read_at);
    double scale =
        thread.state != State::kRunning ? account(moment.tid, thread, moment.time, false) : 0;
    if (thread.state == State::kWaiting && scale != 0) blame_ended_wait(moment, thread, scale);
    set_running(moment.tid, thread, moment.time);
    write_unknown(moment.tid, thread, interval_, moment.time);
}

Nanoseconds Waits::take_delay(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread, moment.time);
    thread.since = thread.active_at = moment.time;
    return std::exchange(thread.delay, 0);
}

// The lengths in one range are within a quarter of each other.
std::optional<size_t> Waits::range_of(Nanoseconds length) const {
    Nanoseconds longest = kLongestSampled * interval_;
    if (source_ == nullptr || length > longest) return std::nullopt;
    // The three highest bits of the ratio choose one of four entries for each halving.
    auto ratio = static_cast<uint64_t>(4 * longest / std::max<Nanoseconds>(length, 1));
    auto halvings = static_cast<size_t>(std::bit_width(ratio) - 3);
    return std::min<size_t>(4 * halvings + (ratio >> halvings) % 4, kLengthRanges - 1);
}

void Waits::add_unseen(uint32_t tid, Thread& thread, Nanoseconds length, Nanoseconds time) {
    std::optional<size_t> range = range_of(length);
    (range ? thread.unseen[*range] : thread.unknown) += length;
    // A poll often comes just as a wait ends, since one interrupt serves the timers of both.
    bool was_missed = thread.missed_at != 0 && time - thread.missed_at > length / 8;
    if (!range || has_wake_ups_ || (!was_missed && length > kLongestRead)) return;
    // It takes this many waits that are read to make up for one that is missed.
    constexpr int kWeightOfMiss = 4;
    thread.elusiveness[*range] =
        std::min(thread.elusiveness[*range], 8 * kWeightOfMiss) + kWeightOfMiss;
    elusive_.insert(tid);
}

Nanoseconds Waits::take_unseen(Thread& thread, Nanoseconds length) {
    Chance chance = thread.chance;
    std::optional<size_t> own = range_of(length);
    if (chance == Chance::kNone || !own) return 0;
    if (chance == Chance::kPolled && thread.elusiveness[*own] > 0) {
        thread.elusiveness[*own]--;
        return 0;
    }
    Nanoseconds sum = std::exchange(thread.unseen[*own], 0);
    if (chance == Chance::kPolled) return sum;
    // Few are drawn, and an elusive wait's length is mostly the scheduler's doing.
    constexpr size_t kNeighbours = 4;
    for (size_t range = *own - std::min(*own, kNeighbours); range < kLengthRanges; range++) {
        if (range <= *own + kNeighbours && thread.elusiveness[range] > 0)
            sum += std::exchange(thread.unseen[range], 0);
    }
    return sum;
}

Nanoseconds Waits::take_unseen_delay(uint32_t tid, Thread& thread, Nanoseconds others) {
    if (has_wake_ups_ || thread.read_at == 0) return 0;
    Nanoseconds total = source_->total_delay({thread.pid, tid});
    Nanoseconds counted = thread.counted_delay.value_or(total);
    Nanoseconds taken = std::clamp<Nanoseconds>(total - counted, 0, others);
    thread.counted_delay = counted + taken;
    return taken;
}

double Waits::account(uint32_t tid, Thread& thread, Nanoseconds time, bool goes_on) {
    Nanoseconds start = thread.since;
    Nanoseconds length = std::max<Nanoseconds>(time - start, 0);
    thread.since += length;
    bool is_ready = thread.state == State::kReady;
    Nanoseconds ready_at = is_ready ? start
                           : thread.woken_at != 0
                               ? std::clamp(thread.woken_at, start, start + length)
                               : start + length;
    Nanoseconds blocked = ready_at - start;
    Nanoseconds ready = length - blocked;
    if (thread.counted_delay) *thread.counted_delay += ready + thread.final_delay;
    if (!thread.stack) {
        (is_ready ? thread.delay : thread.delay_after_waits) += ready;
        if (!is_ready) add_unseen(tid, thread, blocked, time);
        return range_of(blocked) ? 0 : 1;
    }
    Nanoseconds others = blocked != 0 ? take_unseen(thread, blocked) : 0;
    if (!is_ready && thread.chance == Chance::kDrawn)
        ready += std::exchange(thread.delay_after_waits, 0);
    thread.chance = Chance::kNone;
    double scale =
        blocked != 0 ? 1 + static_cast<double>(others) / static_cast<double>(blocked) : 1;
    Nanoseconds delay = std::min(std::exchange(thread.final_delay, 0), blocked);
    Nanoseconds delays = delay + take_unseen_delay(tid, thread, others);
    ready += delays;
    blocked -= delay;
    write_part(tid, thread,
               {.waited = blocked + delay + others - delays,
                .wait_kind = thread.trail.cause().kind,
                .span = blocked},
               ready_at - delay);
    write_part(tid, thread,
               {.waited = ready,
                .wait_kind = WaitKind::kReady,
                .span = std::max<Nanoseconds>(length - blocked, 1),
                .goes_on = goes_on},
               time);
    return scale;
}

void Waits::write_part(uint32_t tid, Thread& thread, tracking::Weight part, Nanoseconds end) {
    if (thread.read_at == 0 && part.waited < interval_) {
        // Short waits get one sample for each interval that they add up to, as a timer would take.
        Nanoseconds& sum =
            part.wait_kind == WaitKind::kReady ? thread.short_delays : thread.short_waits;
        sum += part.waited;
        if (sum < interval_) return;
        sum -= part.waited = interval_;
    }
    if (part.span == part.waited) part.span = 0;
    if (part.waited > 0) write(tid, thread, thread.stack->view(), part, end);
}

void Waits::write(uint32_t tid, Thread& thread, const tracking::RawStack& stack,
                  tracking::Weight weight, Nanoseconds time) {
    tracking::Moment moment{thread.pid, tid, time};
    thread.active_at = time;
    if (tracker_.follows(thread.pid))
        tracker_.sample(tracker_.process_for_sample(moment), moment, stack, weight, thread.cpu);
}

void Waits::write_unknown(uint32_t tid, Thread& thread, Nanoseconds least, Nanoseconds time) {
    auto write_sum = [&](Nanoseconds& sum, WaitKind kind) {
        if (sum >= least)
            write(tid, thread, {.end = journal::WalkEnd::kWaitUnseen},
                  {.waited = std::exchange(sum, 0), .wait_kind = kind}, time);
    };
    write_sum(thread.unknown, WaitKind::kUnknown);
    write_sum(thread.unknown_delay, WaitKind::kReady);
}

void Waits::write_unseen(uint32_t tid, Thread& thread, Nanoseconds kept, Nanoseconds time) {
    auto give_up = [&](Nanoseconds& sum, Nanoseconds& unknown) {
        if (sum > kept) unknown += std::exchange(sum, kept / 2) - kept / 2;
    };
    give_up(thread.delay, thread.unknown_delay);
    give_up(thread.delay_after_waits, thread.unknown_delay);
    for (Nanoseconds& sum : thread.unseen) give_up(sum, thread.unknown);
    write_unknown(tid, thread, kept == 0 ? 1 : interval_, time);
}

void Waits::write_unseen(tracking::Moment moment) {
    write_unseen(moment.tid, thread_at(moment), interval_, moment.time);
}

void Waits::on_exit(tracking::Moment moment) {
    auto found = threads_.find(moment.tid);
    if (found == threads_.end()) return;
    write_unseen(moment.tid, found->second, 0, moment.time);
    held_blame_.on_exit(moment);
    threads_.erase(found);
    locked_out_.erase(moment.tid);
    elusive_.erase(moment.tid);
    sleepers_.erase(moment.tid);
    unread_.erase(moment.tid);
    if (source_ != nullptr) source_->forget(moment);
}

void Waits::on_start(Nanoseconds time) {
    for (auto& [tid, thread] : threads_) {
        set_running(tid, thread, time);
        add_old({thread.pid, tid, time});
    }
}

void Waits::on_loss(Nanoseconds time) {
    // Any CPU time in this stretch is taken out again when the profile is built.
    for (auto& [tid, thread] : threads_)
        thread.unknown += std::max<Nanoseconds>(time - thread.since, 0);
    on_start(time);
}

void Waits::poll(Nanoseconds time) {
    if (time >= next_writing_) {
        next_writing_ = time + kLongestWait;
        for (auto& [tid, thread] : threads_) {
            if (thread.state == State::kWaiting && source_ != nullptr) add_late_frames(tid, thread);
            // Only its end shows whether a delay was for a cgroup's quota.
            bool is_ready = thread.state == State::kReady || thread.woken_at != 0;
            if (thread.state != State::kRunning && thread.stack && thread.read_at < time &&
                time - thread.since >= (is_ready ? 8 * kLongestWait : kLongestWait / 2)) {
                account(tid, thread, time, true);
                blame_owners({thread.pid, tid, time}, thread);
            }
            write_unseen(tid, thread, kMostUnseen * interval_, time);
        }
        wake_log_.tidy(time);
    }
    held_blame_.advance(time);
    if (source_ == nullptr) return;
    Nanoseconds gap = last_poll_ != 0 ? monotonic_now() - last_poll_ : interval_;
    last_poll_ = monotonic_now();
    follow_owners();
    read_stacks(gap);
    follow_sleepers(gap);
    draw_elusive_wait();
}

void Waits::finish(Nanoseconds time) {
    for (auto& [tid, thread] : threads_) {
        if (thread.state != State::kRunning) account(tid, thread, time, true);
        blame_owners({thread.pid, tid, time}, thread);
        write_unseen(tid, thread, 0, time);
    }
    held_blame_.advance(INT64_MAX);
}

}  // namespace sonde::decoders
