#include "record/supervisor.hpp"

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"

namespace sonde::record {
namespace {

/// Well within the second that a crash may lose.
constexpr Nanoseconds kFlushEvery = 250 * kMillisecond;
/// How long a command has to exit after a signal before we go on without it.
constexpr Nanoseconds kGrace = kSecond;
/// Processes that outlive the command are recorded until they use less than kBusy in kIdleSpell.
/// A background job is then seen to its end, and a daemon does not hold Sonde for ever.
constexpr Nanoseconds kIdleSpell = kSecond;
constexpr Nanoseconds kBusy = 20 * kMillisecond;

}  // namespace

Result<> Supervisor::record(Capture& engine, trace::JournalWriter& journal, Nanoseconds duration) {
    Nanoseconds now = monotonic_now();
    if (duration > 0) deadline_ = now + duration;
    Nanoseconds next_flush = now + kFlushEvery;
    for (bool writable = true; writable && !is_over(engine, now);) {
        engine.pump(signals_.descriptor(), std::min(next_flush, deadline_) - now);
        handle_signals();
        now = monotonic_now();
        if (now < next_flush) continue;
        next_flush = now + kFlushEvery;
        Nanoseconds cpu_time = engine.measure_cpu_time();
        watch_stragglers(now, cpu_time);
        journal.write(trace::UsageEvent{now, cpu_time});
        writable = static_cast<bool>(journal.flush());
    }
    engine.stop();

    // No engine follows a setuid program, so descendants are looked up too.
    std::vector<uint32_t> roots = engine.live_pids();
    for (uint32_t orphan : command_.orphans()) roots.push_back(orphan);
    if (!command_.status()) roots.insert(roots.begin(), static_cast<uint32_t>(command_.pid()));
    std::vector<uint32_t> live_pids = with_descendants(roots);
    trace::UsageEvent usage = final_usage(engine.measure_cpu_time(), live_pids);
    if (now >= deadline_ && !was_signalled_) {
        timed_out_ = !command_.status();
        for (uint32_t pid : live_pids) send_signal(pid, SIGTERM);
    } else if (stragglers_idle_ && !live_pids.empty()) {
        feedback_.note(format("left running, idle: {} that outlived the command",
                              counted(live_pids.size(), "process")));
    }
    journal.write(usage);
    journal.write(trace::EndEvent{usage.time});
    return journal.flush();
}

void Supervisor::handle_signals() {
    while (auto request = signals_.next()) {
        bool is_running = !command_.status();
        if (is_running && !request->from_terminal)
            send_signal(static_cast<uint32_t>(command_.pid()), request->signal);
        deadline_ = std::min(deadline_, monotonic_now() + (is_running ? kGrace : 0));
        was_signalled_ = true;
    }
}

bool Supervisor::is_over(Capture& engine, Nanoseconds now) {
    bool has_exited = command_.status().has_value();
    bool has_orphans = !command_.orphans().empty();
    return now >= deadline_ || (has_exited && (was_signalled_ || stragglers_idle_ ||
                                               (!has_orphans && engine.targets_gone())));
}

void Supervisor::watch_stragglers(Nanoseconds now, Nanoseconds cpu_time) {
    if (!command_.status()) return;
    bool is_busy = last_busy_ && cpu_time - last_busy_->cpu >= kBusy;
    if (is_busy && !std::exchange(mentioned_stragglers_, true)) {
        feedback_.note(
            "the command has exited, but processes that it started are still busy. Ctrl-C stops "
            "the recording");
    }
    if (is_busy || !last_busy_) last_busy_ = {now, cpu_time};
    stragglers_idle_ = now - last_busy_->time >= kIdleSpell;
}

trace::UsageEvent Supervisor::final_usage(Nanoseconds counted,
                                          std::span<const uint32_t> live_pids) {
    CpuTimes times = command_.times();
    for (uint32_t pid : live_pids) {
        CpuTimes more = cpu_times_of(pid);
        times = {times.user + more.user, times.kernel + more.kernel};
    }
    // The engine's count misses setuid programs and the end of each exit. The scheduler's misses
    // orphans that have ended, but it alone tells the kernel's share.
    Nanoseconds accounted = times.user + times.kernel;
    Nanoseconds total = std::max(counted, accounted);
    double kernel_share =
        accounted > 0 ? static_cast<double>(times.kernel) / static_cast<double>(accounted) : 0;
    return {monotonic_now(), total,
            static_cast<Nanoseconds>(static_cast<double>(total) * kernel_share)};
}

int Supervisor::conclude() {
    if (timed_out_) {
        for (Nanoseconds now = monotonic_now(); !command_.status() && now < deadline_ + kGrace;
             now = monotonic_now()) {
            signals_.wait(deadline_ + kGrace - now);
            signals_.next();
        }
        if (!command_.status()) {
            feedback_.note(format("{} (pid {}) has not exited on SIGTERM, and is left running",
                                  command_.program(), command_.pid()));
        }
        return 0;
    }
    // It may have the terminal, so wait for it as a shell would.
    handle_signals();
    if (!command_.status()) {
        feedback_.note(
            format("waiting for {} (pid {}), which is no longer recorded. Ctrl-C leaves it running",
                   command_.program(), command_.pid()));
    }
    while (true) {
        if (auto status = command_.status()) return *status;
        signals_.wait(kSecond);
        if (auto request = signals_.next()) {
            if (!request->from_terminal)
                send_signal(static_cast<uint32_t>(command_.pid()), request->signal);
            return 128 + request->signal;
        }
    }
}

}  // namespace sonde::record
