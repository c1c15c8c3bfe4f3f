#include "app/record/supervisor.hpp"

#include <algorithm>

#include "app/record/output/background.hpp"
#include "os/clock.hpp"
#include "session/budget.hpp"

namespace sonde::record {

Result<> supervise(Subject& subject, Sampling& sampling, side_files::Watcher& watcher,
                   Journaling& journal, launch::Signals& signals, const Options& options) {
    // Well within the second that a crash may lose.
    constexpr Nanoseconds kFlushEvery = 250 * kMillisecond;
    engines::Engine& engine = sampling.engine();
    Nanoseconds full_interval = engine.interval();
    bool can_slow_down =
        full_interval != 0 && sampling.abilities().features.has(engines::Feature::kRateChanges);
    Nanoseconds now = monotonic_now();
    Nanoseconds deadline = options.duration > 0 ? now + options.duration : INT64_MAX;
    Nanoseconds next_flush = now + kFlushEvery;
    session::Budget budget(real_clock(), can_slow_down ? options.cpu_budget : 0, options.rotation,
                           Background::total_cpu_time());
    for (bool writable = true;
         writable && now < deadline && !journal.has_enough() && !subject.is_over(engine, now);) {
        Nanoseconds due = journal.poll(subject, sampling, watcher, now);
        due = std::min({next_flush, deadline, due, watcher.poll(now)});
        if (Nanoseconds next = engine.poll(signals.descriptor(), due - now);
            next != engines::Engine::kAtOnce)
            wait_until_ready(signals.descriptor(),
                             std::max<Nanoseconds>(std::min(next, due) - monotonic_now(), 0));
        while (auto request = signals.next()) {
            journal.on_signal(*request);
            subject.on_signal(*request);
        }
        now = monotonic_now();
        if (now < next_flush) continue;
        next_flush = now + kFlushEvery;
        Nanoseconds cpu_time = engine.measure_cpu_time();
        subject.check(engine, now, cpu_time);
        if (options.cpu_budget > 0 &&
            budget.update(Background::total_cpu_time(), options.rate / budget.divisor()))
            engine.set_interval(full_interval * budget.divisor());
        if (budget.divisor() > 1) journal.write(journal::NoteEvent{budget.warning()});
        writable = static_cast<bool>(journal.flush({now, cpu_time}));
    }
    engine.stop();
    journal::UsageEvent usage = subject.finish(engine, now >= deadline);
    // A JVM writes its perf map as it exits.
    if (watcher.expects_more()) subject.await_exit();
    watcher.finish();
    return journal.close(sampling, usage);
}

journal::UsageEvent usage_of(Nanoseconds counted, launch::CpuTimes scheduled) {
    Nanoseconds accounted = scheduled.user + scheduled.kernel;
    Nanoseconds total = std::max(counted, accounted);
    double kernel_share =
        accounted > 0 ? static_cast<double>(scheduled.kernel) / static_cast<double>(accounted) : 0;
    return {monotonic_now(), total,
            static_cast<Nanoseconds>(static_cast<double>(total) * kernel_share)};
}

}  // namespace sonde::record
