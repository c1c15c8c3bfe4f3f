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
    Nanoseconds start = thread.trail.blamed_until();
    constexpr Nanoseconds kLongestHandler = 5 * kMillisecond;
    if (auto earlier = std::exchange(thread.interrupted, {});
        earlier.end != 0 && earlier.futex == wake_up.futex && start - earlier.end < kLongestHandler)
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
        if (cause.owner == tid) cause.owner = 0;
        thread.trail.look(cause, moment.time);
    }
}

void Waits::blame_ended_wait(tracking::Moment moment, Thread& thread, double scale) {
    std::vector<tracking::Blame>& parts = thread.blame;
    // perf's events have left a thread by the time that it wakes the one that joins it.
    bool is_unreported_join =
        thread.woken_at == 0 && thread.trail.cause().kind == journal::WaitKind::kJoin;
    if (!has_wake_ups_ || is_unreported_join) parts = thread.trail.take_rest(moment.time);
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

void Waits::blame_owners(tracking::Moment moment, Thread& thread) {
    if (!thread.stack || !tracker_.follows(thread.pid)) return;
    tracking::WaitCause cause = thread.trail.cause();
    // No wake-up will come in time to tell, as in a deadlock.
    if (has_wake_ups_ && cause.futex != 0 && thread.woken_at == 0 && source_ != nullptr &&
        source_->read(moment, tracker_.process_for_sample(moment).space)) {
        tracking::WaitCause now = source_->examine(moment);
        if (now.futex == cause.futex) cause.owner = now.owner;
        thread.trail.look(cause, moment.time);
    }
    tracker_.blame(moment, thread.stack->view(), cause.kind, thread.trail.take_known(moment.time));
}

}  // namespace sonde::decoders
