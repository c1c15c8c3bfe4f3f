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
    thread.waited +=
        thread.account.take_polled_wait(thread.seen, now, thread.poll_gap, options_.interval);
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
    thread.wait.emplace(*stack);
    thread.waiting_tid = tid_for(thread, now);
    const runtimes::LogicalThread* logical = walker_.logical_thread();
    thread.predates_runtime = runtimes_.of(thread.id.pid) == nullptr;
    thread.logical_thread = logical != nullptr ? logical->id : 0;
    thread.waits_for_lock = logical != nullptr && logical->waits_for_lock;
    // Each poll stands for the gap around it.
    thread.trail = tracking::OwnerTrail(now - thread.poll_gap / 2);
    thread.trail.look(wait_reader_.examine(thread.id), now);
    auto owner = threads_.find(thread.trail.cause().owner);
    thread.awaits_running_owner = owner != threads_.end() && !owner->second.wait;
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
    tracker_.blame(moment, thread.wait->view(), kind, thread.trail.take_known(now));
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
    // One look does not show which of a running thread's samples were taken with the lock held.
    if (thread.trail.sightings() == 1 && thread.trail.cause().follows_owner &&
        thread.awaits_running_owner) {
        for (tracking::Blame& part : parts) part.culprit = 0;
    }
    tracking::Moment moment{thread.id.pid, thread.waiting_tid, time};
    journal::WaitKind kind = thread.trail.cause().kind;
    if (thread.trail.sightings() == 0) {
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
