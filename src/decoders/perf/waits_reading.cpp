// The part of Waits that reads stacks from outside.
#include "decoders/perf/waits.hpp"

namespace sonde::decoders {

std::optional<Waits::Reading> Waits::read(uint32_t tid, const Thread& thread) {
    tracking::Moment moment{thread.pid, tid, monotonic_now()};
    if (!tracker_.follows(thread.pid)) return std::nullopt;
    tracking::Tracker::Process& process = tracker_.process_for_sample(moment);
    auto stack =
        process.trusted_from <= moment.time ? source_->read(moment, process.space) : std::nullopt;
    if (!stack) return std::nullopt;
    Reading reading{tracking::KeptStack(*stack), source_->cause(moment), source_->read_at()};
    // A wake-up will tell who has ended it.
    if (has_wake_ups_ && reading.cause.follows_owner)
        reading.cause = {reading.cause.kind, reading.cause.futex};
    return reading;
}

void Waits::adopt(uint32_t tid, Thread& thread, Reading reading) {
    if (!thread.stack || thread.read_at != 0) thread.chance = reading.chance;
    thread.stack = std::move(reading.stack);
    thread.read_at = reading.time;
    thread.trail = tracking::OwnerTrail(thread.trail.start());
    thread.trail.look(reading.cause, reading.time);
    if (reading.cause.follows_owner) locked_out_.insert(tid);
    note_sleeper(tid, thread);
    // A wait that was drawn stands for those that polls miss, and so only if they miss it too.
    if (reading.chance == Chance::kPolled) unread_.erase(tid);
}

void Waits::read_stacks(Nanoseconds gap) {
    for (uint32_t tid : std::vector(unread_.begin(), unread_.end())) {
        if (monotonic_now() - last_poll_ > gap / 2) return;
        Thread& thread = threads_.at(tid);
        if (auto reading = read(tid, thread)) {
            adopt(tid, thread, *std::move(reading));
        } else if (thread.missed_at == 0) {
            thread.missed_at = monotonic_now();
        }
    }
}

void Waits::add_late_frames(uint32_t tid, Thread& thread) {
    if (!thread.stack || thread.is_reread || !thread.stack->view().mixed.empty() ||
        !source_->has_runtime(thread.pid))
        return;
    std::optional<Reading> reading = read(tid, thread);
    thread.is_reread = reading.has_value();
    if (reading && !reading->stack.view().mixed.empty()) adopt(tid, thread, *std::move(reading));
}

void Waits::note_sleeper(uint32_t tid, const Thread& thread) {
    if (source_ == nullptr || !source_->queues_sleepers(thread.pid)) return;
    if (thread.stack->view().global_lock == journal::GlobalLock::kAwaited) {
        sleepers_.erase(tid);
    } else {
        sleepers_[tid] = thread.read_at != 0;
    }
}

void Waits::follow_sleepers(Nanoseconds gap) {
    for (auto [tid, is_read] : std::vector(sleepers_.begin(), sleepers_.end())) {
        Thread& thread = threads_.at(tid);
        if (thread.woken_at != 0 || (is_read && !source_->is_queued({thread.pid, tid}))) continue;
        std::optional<Reading> reading = read(tid, thread);
        if (!reading) continue;
        sleepers_[tid] = true;
        if (reading->stack.view().global_lock != journal::GlobalLock::kAwaited) continue;
        if (thread.stack) account(tid, thread, reading->time - gap / 2, true);
        adopt(tid, thread, *std::move(reading));
    }
}

void Waits::draw_elusive_wait() {
    constexpr Nanoseconds kLongestWatch = 200'000;
    /// Watching takes at most this part of a CPU.
    constexpr int kShare = 8;
    constexpr int kLeastIntervals = 4;
    Nanoseconds start = monotonic_now();
    if (elusive_.empty() || start < next_watch_) return;
    auto next = elusive_.upper_bound(last_watched_);
    uint32_t tid = last_watched_ = next != elusive_.end() ? *next : *elusive_.begin();
    Thread& thread = threads_.at(tid);
    Nanoseconds waiting = 0;
    for (size_t range = 0; range < kLengthRanges; range++)
        waiting += thread.elusiveness[range] > 0 ? thread.unseen[range] : 0;
    if (waiting < kLeastIntervals * interval_) return static_cast<void>(elusive_.erase(tid));
    // A wait that has begun already would be more likely to be a long one.
    for (bool was_running = false; monotonic_now() < start + kLongestWatch;) {
        std::optional<Reading> reading = read(tid, thread);
        if (reading && was_running) {
            reading->chance = Chance::kDrawn;
            thread.early_reading = std::move(reading);
            break;
        }
        was_running = !reading;
    }
    next_watch_ = start + kShare * (monotonic_now() - start);
}

}  // namespace sonde::decoders
