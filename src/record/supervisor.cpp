#include "record/supervisor.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace sonde::record {

Result<> supervise(Subject& subject, Capture& engine, side_files::Watcher& watcher,
                   trace::JournalWriter& journal, Signals& signals, Nanoseconds duration) {
    // Well within the second that a crash may lose.
    constexpr Nanoseconds kFlushEvery = 250 * kMillisecond;
    Nanoseconds now = monotonic_now();
    Nanoseconds deadline = duration > 0 ? now + duration : INT64_MAX;
    Nanoseconds next_flush = now + kFlushEvery;
    for (bool writable = true; writable && now < deadline && !subject.is_over(engine, now);) {
        engine.pump(signals.descriptor(),
                    std::min({next_flush, deadline, watcher.poll(now)}) - now);
        while (auto request = signals.next()) subject.on_signal(*request);
        now = monotonic_now();
        if (now < next_flush) continue;
        next_flush = now + kFlushEvery;
        Nanoseconds cpu_time = engine.measure_cpu_time();
        subject.check(engine, now, cpu_time);
        journal.write(trace::UsageEvent{now, cpu_time});
        writable = static_cast<bool>(journal.flush());
    }
    engine.stop();
    trace::UsageEvent usage = subject.finish(engine, now >= deadline);
    // A JVM writes its perf map as it exits.
    if (watcher.expects_more()) subject.await_exit();
    watcher.finish();
    journal.write(usage);
    journal.write(trace::EndEvent{usage.time});
    return journal.flush();
}

trace::UsageEvent usage_of(Nanoseconds counted, CpuTimes scheduled) {
    Nanoseconds accounted = scheduled.user + scheduled.kernel;
    Nanoseconds total = std::max(counted, accounted);
    double kernel_share =
        accounted > 0 ? static_cast<double>(scheduled.kernel) / static_cast<double>(accounted) : 0;
    return {monotonic_now(), total,
            static_cast<Nanoseconds>(static_cast<double>(total) * kernel_share)};
}

}  // namespace sonde::record
