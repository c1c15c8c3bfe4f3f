#include "app/record/supervisor.hpp"

#include <algorithm>

#include "app/record/output/background.hpp"
#include "os/clock.hpp"
#include "session/budget.hpp"

namespace sonde::record {

Result<> supervise(Subject& subject, Capture& engine, side_files::Watcher& watcher,
                   Journaling& journal, launch::Signals& signals, const Options& options) {
    // Well within the second that a crash may lose.
    constexpr Nanoseconds kFlushEvery = 250 * kMillisecond;
    Nanoseconds now = monotonic_now();
    Nanoseconds deadline = options.duration > 0 ? now + options.duration : INT64_MAX;
    Nanoseconds next_flush = now + kFlushEvery;
    session::Budget budget(engine.can_slow_down() ? options.cpu_budget : 0, options.rotation, now,
                           Background::total_cpu_time());
    for (bool writable = true; writable && now < deadline && !subject.is_over(engine, now);) {
        Nanoseconds due = journal.attend(subject, engine, now);
        engine.pump(signals.descriptor(),
                    std::min({next_flush, deadline, due, watcher.poll(now)}) - now);
        while (auto request = signals.next()) subject.on_signal(*request);
        now = monotonic_now();
        if (now < next_flush) continue;
        next_flush = now + kFlushEvery;
        Nanoseconds cpu_time = engine.measure_cpu_time();
        subject.check(engine, now, cpu_time);
        if (options.cpu_budget > 0 &&
            budget.update(now, Background::total_cpu_time(), options.rate / budget.divisor()))
            engine.slow_down(budget.divisor());
        if (budget.divisor() > 1) journal.write(journal::NoteEvent{budget.warning()});
        writable = static_cast<bool>(journal.flush({now, cpu_time}));
    }
    engine.stop();
    journal::UsageEvent usage = subject.finish(engine, now >= deadline);
    // A JVM writes its perf map as it exits.
    if (watcher.expects_more()) subject.await_exit();
    watcher.finish();
    return journal.close(engine, usage);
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
