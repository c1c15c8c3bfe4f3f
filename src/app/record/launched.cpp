#include "app/record/launched.hpp"

#include <algorithm>
#include <csignal>

#include "os/clock.hpp"
#include "os/process/tasks.hpp"

namespace sonde::record {
namespace {

/// Processes that outlive the command are recorded until they use less than kBusy of CPU time in
/// kIdleSpell. A background job is then seen to its end, and a daemon does not hold Sonde for ever.
constexpr Nanoseconds kIdleSpell = kSecond;
constexpr Nanoseconds kBusy = 20 * kMillisecond;

}  // namespace

Result<> Launched::start() {
    if (++runs_ >= options_.iterations) launch::close_lent_descriptors();
    return relay_->release();
}

std::vector<uint32_t> Launched::live_processes(engines::Engine& engine) {
    // No engine follows a setuid program, so descendants are looked up too.
    std::vector<uint32_t> roots = engine.live_pids();
    for (uint32_t orphan : command_.orphans()) roots.push_back(orphan);
    if (!command_.status()) roots.insert(roots.begin(), static_cast<uint32_t>(command_.pid()));
    return os::with_descendants(roots);
}

journal::UsageEvent Launched::finish(engines::Engine& engine, bool timed_out) {
    std::vector<uint32_t> live_pids = live_processes(engine);
    journal::UsageEvent used = usage(engine);
    launch::close_lent_descriptors();
    // After SIGTERM from elsewhere, ours would be a second one.
    if (timed_out && relay_->deadline() == INT64_MAX) {
        if (!command_.status()) timed_out_at_ = monotonic_now();
        for (uint32_t pid : live_pids) launch::send_signal(pid, SIGTERM);
    } else if (stragglers_idle_ && !live_pids.empty()) {
        feedback_.note(format("left running, idle: {} that outlived the command",
                              counted(live_pids.size(), "process")));
    }
    return used;
}

bool Launched::run_again(engines::Engine& engine, int status) {
    if (runs_ >= options_.iterations || relay_->was_interrupted()) return false;
    if (status != 0 && !options_.ignores_exit_code) {
        feedback_.note(format("run {} of {} ended with status {}, so the rest are skipped", runs_,
                              options_.iterations, status));
        runs_ = options_.iterations;
        return false;
    }
    Result<> started = command_.prepare_again();
    if (started) started = engine.follow(static_cast<uint32_t>(command_.pid()));
    if (started) started = start();
    if (started) return true;
    feedback_.note(started.error().message);
    runs_ = options_.iterations;
    command_.cancel();
    return false;
}

bool Launched::is_over(engines::Engine& engine, Nanoseconds now) {
    std::optional<int> status = relay_->poll();
    if (now >= relay_->deadline()) return true;
    if (!status || run_again(engine, *status)) return false;
    return relay_->was_interrupted() || stragglers_idle_ ||
           (command_.orphans().empty() && engine.targets_gone());
}

void Launched::check(engines::Engine& /*engine*/, Nanoseconds now, Nanoseconds cpu_time) {
    // Reap the adopted orphans that have exited.
    command_.orphans();
    if (!command_.status()) return;
    bool is_busy = last_busy_ && cpu_time - last_busy_->cpu >= kBusy;
    if (is_busy && !std::exchange(mentioned_stragglers_, true)) {
        feedback_.note(
            "the command has exited, but processes that it started are still busy. Ctrl-C stops "
            "the recording");
        if (launch::may_keep_terminal()) relay_->expect_interrupt();
    }
    if (is_busy || !last_busy_) last_busy_ = {now, cpu_time};
    stragglers_idle_ = now - last_busy_->time >= kIdleSpell;
}

journal::UsageEvent Launched::usage(engines::Engine& engine) {
    Nanoseconds counted = engine.measure_cpu_time();
    launch::CpuTimes times = command_.times();
    for (uint32_t pid : live_processes(engine)) {
        launch::CpuTimes more = launch::cpu_times_of(pid);
        times = {times.user + more.user, times.kernel + more.kernel};
    }
    // The engine's count misses setuid programs and the end of each exit. The scheduler's misses
    // orphans that have ended, but it alone tells the kernel's share.
    return usage_of(counted, times);
}

int Launched::failure_status() { return command_.status().value_or(1); }

void Launched::await_exit() {
    if (timed_out_at_) relay_->await_exit(*timed_out_at_ + launch::Relay::kGrace);
}

int Launched::conclude() {
    if (timed_out_at_) {
        await_exit();
        if (!command_.status()) {
            feedback_.note(format("{} (pid {}) has not exited on SIGTERM, and is left running",
                                  command_.program(), command_.pid()));
        }
        return 0;
    }
    // Most commands end at once on a signal, and that needs no message.
    if (relay_->was_interrupted() && relay_->deadline() > monotonic_now())
        relay_->await_exit(monotonic_now() + launch::Relay::kGrace);
    // The command may have the terminal, so wait for it as a shell would.
    if (!relay_->poll()) {
        feedback_.note(format("waiting for {} (pid {}), which is no longer recorded",
                              command_.program(), command_.pid()));
    }
    return relay_->await_exit().value_or(1);
}

}  // namespace sonde::record
