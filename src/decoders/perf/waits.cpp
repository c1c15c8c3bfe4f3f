#include "decoders/perf/waits.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace sonde::decoders {
namespace {

/// A long wait is written in parts, so that a crash loses little and the timeline shows it.
constexpr Nanoseconds kLongestWait = 100 * kMillisecond;
/// More unseen time than this many intervals is no longer chance, and is written as such.
constexpr int kMostUnseen = 64;

}  // namespace

Waits::Thread& Waits::thread_at(tracking::Moment moment) {
    Thread& thread = threads_[moment.tid];
    thread.pid = moment.pid;
    return thread;
}

void Waits::add_old(tracking::Moment moment) { on_switch_out(moment, false, 0); }

void Waits::set_running(uint32_t tid, Thread& thread) {
    thread.state = State::kRunning;
    thread.stack.reset();
    thread.read_at = 0;
    unread_.erase(tid);
}

void Waits::on_stack(tracking::Moment moment, const tracking::RawStack& stack) {
    Thread& thread = thread_at(moment);
    set_running(moment.tid, thread);
    thread.stack.emplace(stack);
}

void Waits::on_switch_out(tracking::Moment moment, bool preempted, uint32_t cpu) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread);
    thread.state = preempted ? State::kReady : State::kWaiting;
    thread.since = moment.time;
    thread.cpu = cpu;
    if (!preempted && (!thread.stack || lacks_memory(thread.stack->view().end)))
        unread_.insert(moment.tid);
}

void Waits::on_switch_in(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    // The thread ran while its stack was being read.
    if (moment.time <= thread.read_at) thread.stack.reset();
    if (thread.state != State::kRunning) account(moment.tid, thread, moment.time);
    set_running(moment.tid, thread);
}

Nanoseconds Waits::take_delay(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread);
    return std::exchange(thread.delay, 0);
}

void Waits::account(uint32_t tid, Thread& thread, Nanoseconds time) {
    Nanoseconds length = std::max<Nanoseconds>(time - thread.since, 0);
    thread.since += length;
    if (!thread.stack) {
        (thread.state == State::kReady ? thread.delay : thread.unseen) += length;
        return;
    }
    if (thread.read_at != 0 && length < thread.poll_gap) {
        // A poll finds a wait of this length with the probability length / poll_gap, so this one
        // stands for the whole gap. The time that really went unseen corrects the estimate.
        constexpr int kDrain = 16;
        Nanoseconds extra = std::clamp<Nanoseconds>(thread.unseen + 2 * thread.poll_gap, 0,
                                                    thread.poll_gap - length) +
                            std::max<Nanoseconds>(thread.unseen, 0) / kDrain;
        thread.unseen -= extra;
        length += extra;
    } else if (thread.read_at == 0 && length < interval_) {
        // Short waits get one sample for each interval that they add up to, as a timer would take.
        thread.short_waits += length;
        if (thread.short_waits < interval_) return;
        thread.short_waits -= length = interval_;
    }
    thread.poll_gap = 0;
    if (length > 0) write(tid, thread, thread.stack->view(), length, time);
}

void Waits::write(uint32_t tid, const Thread& thread, const tracking::RawStack& stack,
                  Nanoseconds waited, Nanoseconds time) {
    tracking::Moment moment{thread.pid, tid, time};
    if (tracker_.follows(thread.pid))
        tracker_.sample(tracker_.process_for_sample(moment), moment, stack, {.waited = waited},
                        thread.cpu);
}

void Waits::write_unseen(uint32_t tid, Thread& thread, Nanoseconds kept, Nanoseconds time) {
    Nanoseconds amount = 0;
    for (Nanoseconds* sum : {&thread.unseen, &thread.delay}) {
        if (*sum <= kept) continue;
        amount += *sum - kept / 2;
        *sum = kept / 2;
    }
    if (amount > 0) write(tid, thread, {.end = journal::WalkEnd::kWaitUnseen}, amount, time);
}

void Waits::write_unseen(tracking::Moment moment) {
    write_unseen(moment.tid, thread_at(moment), interval_, moment.time);
}

void Waits::on_exit(tracking::Moment moment) {
    auto found = threads_.find(moment.tid);
    if (found == threads_.end()) return;
    write_unseen(moment.tid, found->second, 0, moment.time);
    threads_.erase(found);
    unread_.erase(moment.tid);
    if (source_ != nullptr) source_->forget(moment);
}

void Waits::on_loss(Nanoseconds time) {
    for (auto& [tid, thread] : threads_) {
        set_running(tid, thread);
        add_old({thread.pid, tid, time});
    }
}

void Waits::poll(Nanoseconds time) {
    if (time >= next_writing_) {
        next_writing_ = time + kLongestWait;
        for (auto& [tid, thread] : threads_) {
            if (thread.state != State::kRunning && thread.stack && thread.read_at < time &&
                time - thread.since >= kLongestWait / 2)
                account(tid, thread, time);
            write_unseen(tid, thread, kMostUnseen * interval_, time);
        }
    }
    if (source_ != nullptr) read_stacks();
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
        if (!stack) return false;
        // A wait that came with a cut stack from the kernel was not found by chance, so it stands
        // only for itself.
        thread.poll_gap = thread.stack ? 0 : gap;
        thread.stack.emplace(*stack);
        thread.read_at = now;
        return true;
    });
}

void Waits::finish(Nanoseconds time) {
    for (auto& [tid, thread] : threads_) {
        if (thread.state != State::kRunning) account(tid, thread, time);
        write_unseen(tid, thread, 0, time);
    }
}

}  // namespace sonde::decoders
