// The part of SuspendEngine that samples threads while they wait.
#include "engines/suspend/engine.hpp"

namespace sonde::engines::suspend {

void SuspendEngine::poll_waiting(Thread& thread, Nanoseconds now) {
    if (!options_.records_waits) return;
    // A runtime may finish starting, and begin to wait, between two attempts to attach.
    if (thread.id.tid == thread.id.pid) runtimes_.update(thread.id);
    if (thread.wait && has_wait_changed(thread)) drop_wait(thread, now);
    if (thread.wait && thread.trail.cause().follows_owner)
        thread.trail.look(wait_reader_.examine(thread.id), now);
    if (!thread.wait && !begin_wait(thread, now)) return;
    bool is_brief_device_wait =
        thread.switches_often && thread.trail.cause().kind == journal::WaitKind::kDisk;
    thread.waited += thread.account.take_polled_wait(thread.seen, now, thread.poll_gap,
                                                     options_.interval, is_brief_device_wait);
    thread.switches_often = false;
    if (thread.waited >= kLongestWait) write_wait_so_far(thread, now);
}

bool SuspendEngine::begin_wait(Thread& thread, Nanoseconds now) {
    auto read = [&] {
        return targets_.walk_revalidated(thread.id, true, [&](const tracking::AddressSpace& space) {
            return wait_reader_.read(thread.id, space, true);
        });
    };
    auto stack = read();
    if (!stack && !wait_reader_.was_too_late()) return false;
    // The last microseconds of every wait are too short to read. The next wait stands for them,
    // which adds up the same, since each wait is next to one other.
    constexpr Nanoseconds kLongestWatch = 100'000;
    for (Nanoseconds end = clock_.now() + std::min(kLongestWatch, options_.interval / 8);
         !stack && clock_.now() < end;)
        stack = read();
    thread.seen = wait_reader_.activity();
    write_unseen_wait(thread, thread.account.take_missed_delay(thread.seen, now), now,
                      journal::WaitKind::kReady);
    if (!stack) {
        // The wait has ended already, and no later one may take its time.
        write_unseen_wait(
            thread,
            thread.account.take_polled_wait(thread.seen, now, thread.poll_gap, options_.interval),
            now);
        return false;
    }
    auto waiters = thread.past_waiters.take_those_for_held_locks(debugger_, thread.id, now);
    if (!waiters.empty() && debugger_.activity(thread.id) != thread.seen) waiters.clear();
    thread.wait.emplace(*stack);
    thread.waiting_tid = tid_for(thread, now);
    const runtimes::LogicalThread* logical = walker_.logical_thread();
    thread.predates_runtime = runtimes_.of(thread.id.pid) == nullptr;
    thread.logical_thread = logical != nullptr ? logical->id : 0;
    thread.waits_for_lock = logical != nullptr && logical->waits_for_lock;
    // Each poll stands for the gap around it.
    thread.trail = tracking::OwnerTrail(now - thread.poll_gap / 2);
    thread.trail.look(wait_reader_.cause(thread.id), now);
    blame_sample(thread, waiters, now);
    return true;
}

void SuspendEngine::write_unseen_wait(const Thread& thread, Nanoseconds length, Nanoseconds now,
                                      journal::WaitKind kind) {
    if (length > 0)
        tracker_.sample(targets_.process(thread.id), {thread.id.pid, thread.id.tid, now},
                        {.end = journal::WalkEnd::kWaitUnseen},
                        {.waited = length, .wait_kind = kind}, thread.cpu);
}

void SuspendEngine::flush_waits() {
    for (auto& [tid, thread] : threads_) {
        if (thread.wait) write_wait_so_far(thread, clock_.now());
    }
}

void SuspendEngine::write_wait_so_far(Thread& thread, Nanoseconds now) {
    tracking::Moment moment{thread.id.pid, thread.waiting_tid, now};
    journal::WaitKind kind = thread.trail.cause().kind;
    if (thread.waited > 0)
        tracker_.sample(targets_.process(thread.id), moment, thread.wait->view(),
                        {.waited = std::exchange(thread.waited, 0), .wait_kind = kind}, thread.cpu);
    std::vector<tracking::Blame> parts = thread.trail.take_known(now);
    watch_owners(thread, parts, now);
    tracker_.blame(moment, thread.wait->view(), kind, parts);
}

void SuspendEngine::watch_owners(const Thread& thread, std::span<const tracking::Blame> parts,
                                 Nanoseconds now) {
    uint32_t last = 0;
    for (const tracking::Blame& part : parts) {
        auto owner = part.rests_on_one_look() ? threads_.find(part.culprit) : threads_.end();
        if (thread.wait && owner != threads_.end() && owner->second.id.pid == thread.id.pid &&
            std::exchange(last, part.culprit) != part.culprit)
            owner->second.past_waiters.add({{thread.id.pid, thread.waiting_tid, now},
                                            *thread.wait,
                                            thread.trail.cause().kind,
                                            wait_reader_.position_of(thread.id)});
    }
}

void SuspendEngine::blame_sample(const Thread& holder, std::span<const PastWaiters::Wait> waits,
                                 Nanoseconds time) {
    // The glimpses have the weight already, and a reader passes that on to this one.
    const tracking::Blame sample{time - 1, time, holder.id.tid, time - 1, time};
    for (const PastWaiters::Wait& wait : waits) {
        if (has(wait.moment.tid))
            tracker_.blame(wait.moment, wait.stack.view(), wait.kind, {&sample, 1});
    }
}

bool SuspendEngine::has_wait_changed(const Thread& thread) {
    sampling::AttachedRuntime* attached = runtimes_.of(thread.id.pid);
    if (attached == nullptr) return false;
    sampling::ThreadMemory memory(debugger_, thread.id);
    return thread.predates_runtime ||
           (thread.logical_thread != 0 && !thread.waits_for_lock &&
            attached->runtime->waits_for_lock(memory, thread.logical_thread));
}

void SuspendEngine::end_wait(Thread& thread, Nanoseconds time) {
    if (!thread.wait) return;
    Nanoseconds end = time - thread.poll_gap / 2;
    std::vector<tracking::Blame> parts = thread.trail.take_rest(end);
    watch_owners(thread, parts, time);
    tracking::Moment moment{thread.id.pid, thread.waiting_tid, time};
    journal::WaitKind kind = thread.trail.cause().kind;
    if (!thread.trail.has_seen_owner()) {
        held_blame_.add(moment, thread.wait->view(), kind, std::move(parts));
    } else {
        tracker_.blame(moment, thread.wait->view(), kind, parts);
    }
    drop_wait(thread, end);
}

void SuspendEngine::drop_wait(Thread& thread, Nanoseconds time) {
    if (thread.wait) write_wait_so_far(thread, time);
    thread.wait.reset();
    thread.waited = 0;
}

}  // namespace sonde::engines::suspend
