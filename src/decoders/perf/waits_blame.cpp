// The part of Waits that says whom a thread has waited for.
#include "decoders/perf/waits.hpp"

namespace sonde::decoders {

void Waits::on_wake_up(uint32_t tid, Nanoseconds time, WakeUp wake_up) {
    auto found = threads_.find(tid);
    if (found == threads_.end() || found->second.woken_at != 0) return;
    Thread& thread = found->second;
    if (wake_up.futex == 0) wake_up.futex = thread.trail.cause().futex;
    // Whoever ends a wait on a futex names that futex, and one that does not has sent a signal.
    if (wake_up.waker == WakeUp::Waker::kThread && wake_up.argument && wake_up.futex != 0 &&
        *wake_up.argument != wake_up.futex && thread.trail.cause().kind != journal::WaitKind::kJoin)
        wake_up.waker = WakeUp::Waker::kSignal;
    bool is_by_thread = wake_up.waker == WakeUp::Waker::kThread;
    if (is_by_thread && wake_up.futex != 0)
        wake_log_.add(thread.pid, wake_up.futex, time, wake_up.tid);
    if (thread.state != State::kWaiting) return;
    thread.woken_at = time;
    thread.may_be_killed = wake_up.argument && wake_up.pid == thread.pid && wake_up.futex == 0;
    Nanoseconds start = std::max(thread.trail.start(), thread.blamed_until);
    constexpr Nanoseconds kLongestHandler = 5 * kMillisecond;
    if (auto earlier = std::exchange(thread.interrupted, {});
        earlier.end != 0 && thread.blamed_until == 0 && earlier.futex == wake_up.futex &&
        start - earlier.end < kLongestHandler)
        start = earlier.start;
    if (wake_up.waker == WakeUp::Waker::kSignal) {
        thread.interrupted = {start, time, wake_up.futex};
        return;
    }
    if (wake_up.waker == WakeUp::Waker::kNobody || start >= time) return;
    if (is_by_thread && wake_up.futex != 0) {
        wake_log_.split(thread.pid, wake_up.futex, start, thread.blame);
    } else {
        thread.blame.push_back({start, time, is_by_thread ? wake_up.tid : 0});
    }
}

void Waits::follow_owners() {
    for (uint32_t tid : locked_out_) {
        Thread& thread = threads_.at(tid);
        tracking::Moment moment{thread.pid, tid, monotonic_now()};
        tracking::WaitCause cause = source_->examine(moment);
        // The wait may have ended since the last record.
        if (cause.owner != tid) thread.trail.look(cause, moment.time);
    }
}

void Waits::blame_ended_wait(tracking::Moment moment, Thread& thread, double scale) {
    std::vector<tracking::Blame>& parts = thread.blame;
    // perf's events have left a thread by the time that it wakes the one that joins it.
    bool is_unreported_join =
        thread.woken_at == 0 && thread.trail.cause().kind == journal::WaitKind::kJoin;
    if (!has_wake_ups_ || is_unreported_join) parts = thread.trail.take_rest(moment.time);
    if (is_unreported_join && !parts.empty())
        parts.front().start = std::max(parts.front().start, thread.blamed_until);
    handovers_.bound(parts, interval_);
    // A reader charges only samples that fall within a part, and most short parts have none. This
    // thread's own sample matters to those who wait for it in turn.
    std::erase_if(parts, [&](const tracking::Blame& part) {
        auto culprit = threads_.find(part.culprit);
        return part.culprit == moment.tid ||
               (has_wake_ups_ && culprit != threads_.end() && part.end - part.start < interval_ &&
                std::max(culprit->second.active_at, thread.active_at) <= part.start);
    });
    if (parts.empty()) return;
    thread.active_at = std::max(thread.active_at, parts.back().end);
    tracking::RawStack stack = thread.stack
                                   ? thread.stack->view()
                                   : tracking::RawStack{.end = journal::WalkEnd::kWaitUnseen};
    journal::WaitKind kind = thread.trail.cause().kind;
    bool may_be_killed = has_wake_ups_ ? thread.may_be_killed : parts.back().culprit == 0;
    if (may_be_killed) {
        held_blame_.add(moment, stack, kind, parts, scale);
    } else {
        tracker_.blame(moment, stack, kind, parts, scale);
    }
}

std::vector<tracking::Blame> Waits::take_turns_so_far(tracking::Moment moment, Thread& thread) {
    Address futex = thread.trail.cause().futex;
    if (futex == 0 || thread.woken_at != 0 || thread.lacks_owner || source_ == nullptr) return {};
    tracking::WaitCause now = source_->find_cause(moment);
    bool is_timed = now.timeout != INT64_MAX || now.deadline != INT64_MAX;
    thread.lacks_owner = now.futex != futex || is_timed || (now.owner == 0 && !now.follows_owner);
    if (thread.lacks_owner || now.owner == 0 || now.owner == moment.tid) return {};
    Nanoseconds start = std::max(thread.trail.start(), thread.blamed_until);
    if (start >= moment.time) return {};
    std::vector<tracking::Blame> parts;
    wake_log_.split(thread.pid, futex, start, parts);
    parts.push_back({parts.empty() ? start : parts.back().end, moment.time, now.owner});
    thread.blamed_until = moment.time;
    return parts;
}

void Waits::blame_owners(tracking::Moment moment, Thread& thread) {
    if (thread.state != State::kWaiting || !thread.stack || !tracker_.follows(thread.pid)) return;
    std::vector<tracking::Blame> parts =
        has_wake_ups_ ? take_turns_so_far(moment, thread) : thread.trail.take_known(moment.time);
    handovers_.bound(parts, interval_);
    tracker_.blame(moment, thread.stack->view(), thread.trail.cause().kind, parts);
}

}  // namespace sonde::decoders
