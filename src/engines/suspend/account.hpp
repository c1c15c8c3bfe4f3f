#pragma once

#include "debugger/debugger.hpp"

namespace sonde::engines::suspend {

/// The part of one thread's time that no sample stands for yet. Weights come from the thread's own
/// clocks, so they add up however irregularly it is sampled.
class Account {
public:
    /// `before` is the thread's activity before the recording, which is left out.
    Account(debugger::Activity before, Nanoseconds start)
        : before_(before), counted_(before), start_(start), sampled_at_(start), sampled_(before) {}

    Nanoseconds cpu_used(debugger::Activity now) const {
        return std::max<Nanoseconds>(now.cpu - before_.cpu, 0);
    }
    Nanoseconds uncounted_cpu(debugger::Activity now) const { return now.cpu - counted_.cpu; }
    Nanoseconds take_cpu(debugger::Activity now) {
        Nanoseconds cpu = take(counted_.cpu, now.cpu);
        Nanoseconds settled = std::min(cpu, prepaid_);
        prepaid_ -= settled;
        return cpu - settled;
    }

    /// Takes all remaining CPU time, for a thread that gets no sample.
    Nanoseconds take_rest(debugger::Activity now) {
        owed_ += take_cpu(now);
        return owed_ > 0 ? std::exchange(owed_, 0) : 0;
    }
    /// `total` is the thread's time in the kernel, which the system reports in coarse steps.
    void note_kernel_time(Nanoseconds total) {
        kernel_due_ += std::max<Nanoseconds>(total - kernel_.value_or(total), 0);
        kernel_ = total;
    }
    /// A sample has taken this much time in the kernel, ahead of the thread's clocks.
    void prepay_kernel_time(Nanoseconds time) {
        kernel_due_ -= time;
        prepaid_ += time;
    }
    /// Returns the part of the newly taken `cpu` to attribute to the kernel. Each coarse step of
    /// kernel time is spread over several samples, so that no sample's weight drops to zero.
    Nanoseconds take_kernel_part(Nanoseconds cpu) {
        constexpr double kSpread = 5 * kMillisecond;
        if (kernel_due_ <= 0) return 0;
        auto due = static_cast<double>(kernel_due_);
        auto part = std::min(kernel_due_, static_cast<Nanoseconds>(static_cast<double>(cpu) * due /
                                                                   (due + kSpread)));
        kernel_due_ -= part;
        return part;
    }
    /// Returns a sample's weight, given the newly taken `cpu`. If a thread runs in bursts, a sample
    /// late in a burst finds more accumulated time than an early one. To avoid that bias, each gets
    /// about one interval. The sum stays within two intervals of the true CPU time.
    Nanoseconds even_out(Nanoseconds cpu, Nanoseconds interval) {
        owed_ += cpu;
        Nanoseconds share = samples_since_sleep_ >= kSettling
                                ? owed_
                                : std::clamp(interval + (owed_ - interval) / kSettling,
                                             owed_ - 2 * interval, owed_ + interval);
        share = cpu == 0 ? 0 : std::max(share, std::min(cpu, interval / kSettling));
        owed_ -= share;
        return share;
    }

    /// For a blocked thread: takes all its off-CPU time that is not yet accounted for.
    Nanoseconds take_wait(debugger::Activity now, Nanoseconds time) {
        counted_.delay = now.delay;
        stopped_ = 0;
        Nanoseconds due = unaccounted(now, time);
        waited_ += due;
        return due;
    }

    /// For a poll that has found the thread blocked, `gap` after the previous poll. The wait stands
    /// for that gap, as a sample would. Taking exactly the time off the CPU would slight the short
    /// waits that lie between stretches of work. That time only corrects the sum.
    ///
    /// The recorder's own wake-up upsets brief waits for a device, so that polls find too few of
    /// them. Where a thread has such waits, it is mostly they that take the correction.
    Nanoseconds take_polled_wait(debugger::Activity now, Nanoseconds time, Nanoseconds gap,
                                 Nanoseconds interval, bool is_brief_device_wait = false) {
        counted_.delay = now.delay;
        stopped_ = 0;
        polls_since_brief_ = is_brief_device_wait ? 0 : std::min(polls_since_brief_ + 1, kLately);
        int patience = polls_since_brief_ < kLately ? 4 * kSettling : kSettling;
        Nanoseconds due = time - start_ - cpu_used(now) - waited_;
        Nanoseconds correction = is_brief_device_wait
                                     ? std::clamp((due - gap) / kSettling, -gap, gap)
                                     : (due - gap) / (patience * patience / 2);
        Nanoseconds share = std::max<Nanoseconds>(
            std::clamp(gap + correction, due - patience * interval, due + patience * interval), 0);
        waited_ += share;
        return share;
    }

    /// Polls have found the thread running, or ready to run, for `time`.
    void note_runnable(Nanoseconds time) { runnable_ += time; }
    /// For a thread that has blocked again: takes its time in the run queue that no sample has
    /// taken. That is no part of the new wait.
    Nanoseconds take_missed_delay(debugger::Activity now, Nanoseconds time) {
        Nanoseconds due = std::min(
            {take(counted_.delay, now.delay), std::exchange(runnable_, 0), unaccounted(now, time)});
        waited_ += due;
        return due;
    }

    /// For a running thread: takes the time that it spent in the run queue, or stopped by us.
    Nanoseconds take_delay(debugger::Activity now, Nanoseconds time) {
        Nanoseconds due = std::min(take(counted_.delay, now.delay) + std::exchange(stopped_, 0),
                                   unaccounted(now, time));
        runnable_ = 0;
        waited_ += due;
        return due;
    }

    /// Whether the thread has blocked voluntarily since its last stop.
    bool has_slept(debugger::Activity now, Nanoseconds time) const {
        constexpr Nanoseconds kNoise = kMillisecond / 20;
        return time - sampled_at_ - (now.cpu - sampled_.cpu) - (now.delay - sampled_.delay) >
               kNoise;
    }

    void note_stop(debugger::Activity now, Nanoseconds from, Nanoseconds until) {
        samples_since_sleep_ =
            has_slept(now, from) ? 0 : std::min(samples_since_sleep_ + 1, kSettling);
        stopped_ += until - from;
        sampled_at_ = until;
        sampled_ = now;
    }

private:
    static constexpr int kSettling = 8;
    static constexpr int kLately = 64;

    /// An exec by another thread can set the main thread's clocks back.
    static Nanoseconds take(Nanoseconds& counted, Nanoseconds total) {
        return std::max<Nanoseconds>(total - std::exchange(counted, total), 0);
    }
    Nanoseconds unaccounted(debugger::Activity now, Nanoseconds time) const {
        return std::max<Nanoseconds>(time - start_ - cpu_used(now) - waited_, 0);
    }

    debugger::Activity before_;
    debugger::Activity counted_;
    Nanoseconds start_;
    Nanoseconds waited_ = 0;
    Nanoseconds stopped_ = 0;
    Nanoseconds runnable_ = 0;
    Nanoseconds owed_ = 0;
    std::optional<Nanoseconds> kernel_;
    Nanoseconds kernel_due_ = 0;
    Nanoseconds prepaid_ = 0;
    int samples_since_sleep_ = kSettling;
    int polls_since_brief_ = kLately;
    Nanoseconds sampled_at_;
    debugger::Activity sampled_;
};

}  // namespace sonde::engines::suspend
