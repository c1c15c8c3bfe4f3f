#include "decoders/perf/waits.hpp"

#include <algorithm>
#include <bit>

#include "os/clock.hpp"

namespace sonde::decoders {
namespace {

using journal::WaitKind;

/// A long wait is written in parts, so that a crash loses little and the timeline shows it.
constexpr Nanoseconds kLongestWait = 100 * kMillisecond;
/// More unseen time than this many intervals is no longer chance, and is written as such.
constexpr int kMostUnseen = 64;
/// Nor is it chance if a wait of this many intervals goes unseen.
constexpr int kLongestSampled = 16;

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
    thread.read_at = thread.missed_at = thread.woken_at = 0;
    thread.is_sampled = thread.may_be_killed = false;
    if (thread.trail.cause().follows_owner) locked_out_.erase(tid);
    thread.trail = tracking::OwnerTrail(time);
    thread.blame.clear();
    unread_.erase(tid);
}

void Waits::on_stack(tracking::Moment moment, const tracking::RawStack& stack,
                     const tracking::WaitCause& cause, bool is_thinned) {
    Thread& thread = thread_at(moment);
    set_running(moment.tid, thread, moment.time);
    thread.stack.emplace(stack);
    thread.is_sampled = is_thinned;
    // The wake-up will tell who has ended it.
    thread.trail.look({.kind = cause.kind, .futex = cause.futex}, moment.time);
}

void Waits::on_switch_out(tracking::Moment moment, bool preempted, uint32_t cpu) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread, moment.time);
    thread.state = preempted ? State::kReady : State::kWaiting;
    thread.since = moment.time;
    thread.cpu = cpu;
    if (!thread.stack) thread.trail = tracking::OwnerTrail(moment.time);
    if (preempted) return;
    // What runs after this wait has nothing to do with a delay before it.
    if (!has_wake_ups_) thread.unknown_delay += std::exchange(thread.delay, 0);
    if (!thread.stack || lacks_memory(thread.stack->view().end)) unread_.insert(moment.tid);
}

void Waits::on_switch_in(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    // The thread ran while its stack was being read.
    if (moment.time <= thread.read_at) {
        thread.stack.reset();
        locked_out_.erase(moment.tid);
        thread.trail = tracking::OwnerTrail(thread.trail.start());
    }
    double scale = thread.state != State::kRunning ? account(moment.tid, thread, moment.time) : 0;
    if (thread.state == State::kWaiting && scale != 0) blame_ended_wait(moment, thread, scale);
    set_running(moment.tid, thread, moment.time);
    write_unknown(moment.tid, thread, interval_, moment.time);
}

Nanoseconds Waits::take_delay(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread, moment.time);
    thread.since = thread.active_at = moment.time;
    // Where switches have stacks, one of those stands for short delays.
    return has_wake_ups_ ? 0 : std::exchange(thread.delay, 0);
}

/// The unseen time of waits within a quarter of `length`. Null if those are not sampled.
Nanoseconds* Waits::unseen_like(Thread& thread, Nanoseconds length) const {
    Nanoseconds longest = kLongestSampled * interval_;
    if (source_ == nullptr || length > longest) return nullptr;
    // The three highest bits of the ratio choose one of four entries for each halving.
    auto ratio = static_cast<uint64_t>(4 * longest / std::max<Nanoseconds>(length, 1));
    auto halvings = static_cast<size_t>(std::bit_width(ratio) - 3);
    return &thread.unseen[std::min<size_t>(4 * halvings + (ratio >> halvings) % 4,
                                           thread.unseen.size() - 1)];
}

double Waits::account(uint32_t tid, Thread& thread, Nanoseconds time) {
    Nanoseconds start = thread.since;
    Nanoseconds length = std::max<Nanoseconds>(time - start, 0);
    thread.since += length;
    bool is_ready = thread.state == State::kReady;
    Nanoseconds* unseen =
        is_ready && length < interval_ ? &thread.delay : unseen_like(thread, length);
    // A poll often comes just as a wait ends, since one interrupt serves the timers of both.
    bool was_missed = thread.missed_at != 0 && time - thread.missed_at > length / 8;
    if (!thread.stack && unseen != nullptr && was_missed && !has_wake_ups_) {
        // It is a fair sample of the waits that cannot be read, which no readable one may stand
        // for.
        thread.unknown += length + std::exchange(*unseen, 0);
        return 0;
    }
    if (!thread.stack) {
        (is_ready ? (has_wake_ups_ && length >= interval_ ? thread.unknown_delay : thread.delay)
         : unseen != nullptr ? *unseen
                             : thread.unknown) += length;
        return unseen == nullptr ? 1 : 0;
    }
    if (length == 0) return 1;
    if (is_ready && length >= interval_) unseen = nullptr;
    Nanoseconds others = std::exchange(thread.is_sampled, false) && unseen != nullptr
                             ? std::exchange(*unseen, 0)
                             : 0;
    double scale = 1 + static_cast<double>(others) / static_cast<double>(length);
    Nanoseconds ready_at = is_ready               ? start
                           : thread.woken_at != 0 ? std::clamp(thread.woken_at, start, time)
                                                  : time;
    write_part(tid, thread, thread.trail.cause().kind, start, ready_at, scale);
    write_part(tid, thread, WaitKind::kReady, ready_at, time, scale);
    return scale;
}

void Waits::write_part(uint32_t tid, Thread& thread, WaitKind kind, Nanoseconds start,
                       Nanoseconds end, double scale) {
    auto waited = static_cast<Nanoseconds>(scale * static_cast<double>(end - start));
    if (thread.read_at == 0 && waited < interval_) {
        // Short waits get one sample for each interval that they add up to, as a timer would take.
        Nanoseconds& sum = kind == WaitKind::kReady ? thread.short_delays : thread.short_waits;
        sum += waited;
        if (sum < interval_) return;
        sum -= waited = interval_;
    }
    if (waited > 0)
        write(
            tid, thread, thread.stack->view(),
            {.waited = waited, .wait_kind = kind, .span = waited != end - start ? end - start : 0},
            end);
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
    std::erase_if(held_blame_, [&](const HeldBlame& held) {
        return held.moment.tid == moment.tid && moment.time - held.moment.time < kTimeToDie;
    });
    write_held_blame(moment.time - kTimeToDie);
    threads_.erase(found);
    locked_out_.erase(moment.tid);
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
            if (thread.state != State::kRunning && thread.stack && thread.read_at < time &&
                time - thread.since >= kLongestWait / 2) {
                account(tid, thread, time);
                if (!has_wake_ups_) blame_owners({thread.pid, tid, time}, thread);
            }
            write_unseen(tid, thread, kMostUnseen * interval_, time);
        }
        wake_log_.tidy(time);
    }
    write_held_blame(time - kTimeToDie);
    if (source_ == nullptr) return;
    follow_owners();
    read_stacks();
}

void Waits::read_stacks() {
    Nanoseconds start = monotonic_now();
    Nanoseconds gap = last_poll_ != 0 ? start - last_poll_ : interval_;
    last_poll_ = start;
    Nanoseconds now = start;
    boost::unordered::erase_if(unread_, [&](uint32_t tid) {
        if (now - start > gap / 2) return false;
        Thread& thread = threads_.at(tid);
        if (!tracker_.follows(thread.pid)) return true;
        tracking::Moment moment{thread.pid, tid, now};
        tracking::Tracker::Process& process = tracker_.process_for_sample(moment);
        auto stack =
            process.trusted_from <= now ? source_->read(moment, process.space) : std::nullopt;
        now = monotonic_now();
        if (!stack && thread.missed_at == 0) thread.missed_at = now;
        if (!stack) return false;
        thread.is_sampled |= !thread.stack;
        thread.stack.emplace(*stack);
        thread.read_at = now;
        tracking::WaitCause cause = source_->examine(moment);
        if (has_wake_ups_) cause = {.kind = cause.kind, .futex = cause.futex};
        thread.trail = tracking::OwnerTrail(thread.trail.start());
        thread.trail.look(cause, now);
        if (cause.follows_owner) locked_out_.insert(tid);
        return true;
    });
}

void Waits::finish(Nanoseconds time) {
    for (auto& [tid, thread] : threads_) {
        if (thread.state != State::kRunning) account(tid, thread, time);
        if (thread.state == State::kWaiting) blame_owners({thread.pid, tid, time}, thread);
        write_unseen(tid, thread, 0, time);
    }
    write_held_blame(INT64_MAX);
}

}  // namespace sonde::decoders
