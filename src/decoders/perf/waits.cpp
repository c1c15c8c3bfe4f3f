#include "decoders/perf/waits.hpp"

#include <algorithm>
#include <bit>

#include "os/clock.hpp"

namespace sonde::decoders {
namespace {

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
    thread.read_at = thread.missed_at = 0;
    thread.was_found = false;
    unread_.erase(tid);
}

void Waits::on_stack(tracking::Moment moment, const tracking::RawStack& stack) {
    Thread& thread = thread_at(moment);
    set_running(moment.tid, thread, moment.time);
    thread.stack.emplace(stack);
}

void Waits::on_switch_out(tracking::Moment moment, bool preempted, uint32_t cpu) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread, moment.time);
    thread.state = preempted ? State::kReady : State::kWaiting;
    thread.since = moment.time;
    thread.cpu = cpu;
    if (preempted) return;
    // What runs after this wait has nothing to do with a delay before it.
    thread.unknown += std::exchange(thread.delay, 0);
    if (!thread.stack || lacks_memory(thread.stack->view().end)) unread_.insert(moment.tid);
}

void Waits::on_switch_in(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    // The thread ran while its stack was being read.
    if (moment.time <= thread.read_at) thread.stack.reset();
    if (thread.state != State::kRunning) account(moment.tid, thread, moment.time);
    set_running(moment.tid, thread, moment.time);
    write_unknown(moment.tid, thread, interval_, moment.time);
}

Nanoseconds Waits::take_delay(tracking::Moment moment) {
    Thread& thread = thread_at(moment);
    if (thread.state != State::kRunning) set_running(moment.tid, thread, moment.time);
    thread.since = moment.time;
    return std::exchange(thread.delay, 0);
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

void Waits::account(uint32_t tid, Thread& thread, Nanoseconds time) {
    Nanoseconds length = std::max<Nanoseconds>(time - thread.since, 0);
    thread.since += length;
    Nanoseconds* unseen = unseen_like(thread, length);
    // A poll often comes just as a wait ends, since one interrupt serves the timers of both.
    bool was_missed = thread.missed_at != 0 && time - thread.missed_at > length / 8;
    if (!thread.stack && unseen != nullptr && was_missed) {
        // It is a fair sample of the waits that cannot be read, which no readable one may stand
        // for.
        thread.unknown += length + std::exchange(*unseen, 0);
        return;
    }
    if (!thread.stack) {
        (thread.state == State::kReady ? thread.delay
         : unseen != nullptr           ? *unseen
                                       : thread.unknown) += length;
        return;
    }
    if (std::exchange(thread.was_found, false) && unseen != nullptr) {
        length += std::exchange(*unseen, 0);
    } else if (thread.read_at == 0 && length < interval_) {
        // Short waits get one sample for each interval that they add up to, as a timer would take.
        thread.short_waits += length;
        if (thread.short_waits < interval_) return;
        thread.short_waits -= length = interval_;
    }
    if (length > 0) write(tid, thread, thread.stack->view(), length, time);
}

void Waits::write(uint32_t tid, const Thread& thread, const tracking::RawStack& stack,
                  Nanoseconds waited, Nanoseconds time) {
    tracking::Moment moment{thread.pid, tid, time};
    if (tracker_.follows(thread.pid))
        tracker_.sample(tracker_.process_for_sample(moment), moment, stack, {.waited = waited},
                        thread.cpu);
}

void Waits::write_unknown(uint32_t tid, Thread& thread, Nanoseconds least, Nanoseconds time) {
    if (thread.unknown >= least)
        write(tid, thread, {.end = journal::WalkEnd::kWaitUnseen}, std::exchange(thread.unknown, 0),
              time);
}

void Waits::write_unseen(uint32_t tid, Thread& thread, Nanoseconds kept, Nanoseconds time) {
    auto give_up = [&](Nanoseconds& sum) {
        if (sum > kept) thread.unknown += std::exchange(sum, kept / 2) - kept / 2;
    };
    give_up(thread.delay);
    for (Nanoseconds& sum : thread.unseen) give_up(sum);
    write_unknown(tid, thread, kept == 0 ? 1 : interval_, time);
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
        if (!stack && thread.missed_at == 0) thread.missed_at = now;
        if (!stack) return false;
        thread.was_found = !thread.stack;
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
