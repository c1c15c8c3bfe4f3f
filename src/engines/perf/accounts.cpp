#include "engines/perf/accounts.hpp"

#include <cmath>

#include "os/process/tasks.hpp"

namespace sonde::engines {

using journal::WalkEnd;
using tracking::Moment;

CpuAccounts::Thread& CpuAccounts::thread_of(Moment moment) {
    // A lost record can hide the exit of the tid's last owner.
    if (uint32_t pid = pid_of(moment.tid); pid != 0 && pid != moment.pid) remove(moment.tid);
    auto [entry, added] = threads_.try_emplace(moment.tid, Thread{moment.pid});
    if (added) processes_[moment.pid].thread_count++;
    return entry->second;
}

CpuAccounts::Thread& CpuAccounts::activate(Moment moment) {
    Thread& thread = thread_of(moment);
    processes_[moment.pid].active.insert(moment.tid);
    return thread;
}

void CpuAccounts::remove(uint32_t tid) {
    auto process = processes_.find(threads_.at(tid).pid);
    threads_.erase(tid);
    process->second.active.erase(tid);
    if (--process->second.thread_count == 0) processes_.erase(process);
}

uint32_t CpuAccounts::pid_of(uint32_t tid) const {
    auto found = threads_.find(tid);
    return found != threads_.end() ? found->second.pid : 0;
}

Nanoseconds CpuAccounts::age(Moment moment) const {
    auto found = threads_.find(moment.tid);
    if (found == threads_.end()) return 0;
    return found->second.ran + moment.time - found->second.running_since.value_or(moment.time);
}

void CpuAccounts::on_fork(Moment child) {
    if (threads_.contains(child.tid)) remove(child.tid);
    thread_of(child);
    if (child.pid == child.tid) processes_[child.pid].expected_clock = 0;
}

void CpuAccounts::on_switch(Moment moment, bool out) {
    Thread& thread = activate(moment);
    if (out) thread.ran += moment.time - thread.running_since.value_or(moment.time);
    thread.running_since = out ? std::nullopt : std::optional(moment.time);
    thread.switches++;
}

void CpuAccounts::count(Moment moment, Nanoseconds weight) {
    Thread& thread = activate(moment);
    thread.sampled += weight;
    if (coverage_ != Coverage::kEverything) thread.sampled_by_perf += weight;
    // It was on the CPU before the first record, or the record is lost.
    if (thread.running_since) return;
    thread.running_since = moment.time;
    thread.ran += weight;
}

void CpuAccounts::count_tick(Moment moment, Nanoseconds weight) {
    Thread& thread = activate(moment);
    thread.sampled += weight;
    // The records are being lost, so none would say when the thread stops running.
    if (!thread.running_since) thread.ran += weight;
}

void CpuAccounts::count_after_exit(uint32_t pid, Nanoseconds weight) {
    settled_ += weight;
    auto process = processes_.find(pid);
    if (process != processes_.end() && process->second.expected_clock)
        *process->second.expected_clock += weight;
}

Nanoseconds CpuAccounts::total(Nanoseconds now) const {
    Nanoseconds sum = settled_ + exits_.total();
    for (const auto& [pid, process] : processes_) {
        for (uint32_t tid : process.active) sum += age({pid, tid, now}) - threads_.at(tid).settled;
    }
    return sum;
}

void CpuAccounts::on_exec(Moment moment) {
    thread_of(moment);
    // The thread that calls exec takes over the main thread's id, and has no record of its exit.
    const auto& active = processes_[moment.pid].active;
    for (uint32_t tid : std::vector(active.begin(), active.end())) {
        Thread& thread = threads_.at(tid);
        write({moment.pid, tid, moment.time}, take_balance(thread, moment.time),
              is_sampled_to_its_end(thread) ? cause_for(thread) : WalkEnd::kBetweenSamples);
        if (tid != moment.tid) remove(tid);
    }
    Thread& thread = activate(moment);
    thread.running_since = moment.time;
    thread.has_ticks = false;
}

void CpuAccounts::on_exit(Moment moment) {
    if (pid_of(moment.tid) != moment.pid) return;
    Thread& thread = threads_.at(moment.tid);
    Nanoseconds balance = take_balance(thread, moment.time);
    // perf's clock starts a whole interval from its first sample, and the rest is never sampled.
    Nanoseconds tail = is_sampled_to_its_end(thread)
                           ? 0
                           : std::clamp<Nanoseconds>(balance, 0, thread.ran % interval_);
    write(moment, balance - tail, cause_for(thread));
    write(moment, tail, WalkEnd::kBetweenSamples);
    // After its record, an exit takes about as long as this many context switches.
    constexpr uint64_t kSwitchesPerExit = 20;
    Process& process = processes_.at(moment.pid);
    process.switches_of_exited += thread.switches + kSwitchesPerExit;
    if (process.thread_count == 1 && process.expected_clock && is_ours(moment))
        exits_.add(moment, *process.expected_clock);
    remove(moment.tid);
}

void CpuAccounts::on_loss(WalkEnd cause) {
    loss_ = cause;
    if (cause == WalkEnd::kThrottled) return;
    // The ring held the context switches too. The process's clock makes up for them.
    for (auto& [pid, process] : processes_) {
        for (uint32_t tid : process.active) threads_.at(tid).running_since.reset();
    }
}

void CpuAccounts::begin_ticks(Moment moment) {
    Thread& thread = activate(moment);
    write(moment, take_balance(thread, moment.time), WalkEnd::kStarting);
    thread.has_ticks = true;
}

void CpuAccounts::end_ticks(Moment moment) {
    if (pid_of(moment.tid) != moment.pid) return;
    Thread& thread = threads_.at(moment.tid);
    settle_thread(moment, thread);
    thread.has_ticks = false;
}

WalkEnd CpuAccounts::cause_for(const Thread& thread) const {
    // Chance would make the thread's other samples heavier, which would move the time to other
    // code.
    constexpr uint32_t kFewSwitches = 16;
    if (coverage_ == Coverage::kEverything && thread.switches > kFewSwitches)
        return loss_.value_or(WalkEnd::kShortBursts);
    return loss_.value_or(coverage_ != Coverage::kUserMode || thread.has_ticks
                              ? WalkEnd::kByChance
                              : WalkEnd::kInKernel);
}

bool CpuAccounts::is_ours(Moment moment) const {
    const tracking::Tracker::Process* process = tracker_.find(moment.pid);
    return process != nullptr && moment.time < process->handed_over_at &&
           process->threads.contains(moment.tid);
}

void CpuAccounts::write(Moment moment, Nanoseconds balance, WalkEnd cause) {
    if (balance != 0 && is_ours(moment)) tracker_.add_balance(moment, balance, cause);
}

Nanoseconds CpuAccounts::take_balance(Thread& thread, Nanoseconds time) {
    if (thread.running_since) thread.ran += time - *std::exchange(thread.running_since, time);
    // perf's clock also runs for a part of each switch, which its samples then stand for.
    thread.ran =
        std::max(thread.ran, thread.settled + std::exchange(thread.sampled_by_perf, 0) - interval_);
    Nanoseconds ran = thread.ran - std::exchange(thread.settled, thread.ran);
    settled_ += ran;
    if (auto& expected = processes_[thread.pid].expected_clock) *expected += ran;
    return ran - std::exchange(thread.sampled, 0);
}

void CpuAccounts::settle_thread(Moment moment, Thread& thread) {
    write(moment, take_balance(thread, moment.time), cause_for(thread));
}

void CpuAccounts::read_clocks() {
    for (auto& [pid, process] : processes_)
        process.clock = !process.active.empty() || !process.expected_clock || loss_
                            ? os::process_cpu_clock(pid).value_or(0)
                            : 0;
}

void CpuAccounts::settle(Nanoseconds now) {
    for (auto& [pid, process] : processes_)
        settle_process(pid, now, std::exchange(process.clock, 0));
    loss_.reset();
}

void CpuAccounts::settle_process(uint32_t pid, Nanoseconds time, Nanoseconds clock) {
    auto found = processes_.find(pid);
    if (found == processes_.end()) return;
    Process& process = found->second;
    std::vector<std::pair<uint32_t, double>> shares;
    for (uint32_t tid : process.active) {
        Thread& thread = threads_.at(tid);
        // What the records leave out is the cost of switching, unless some of them are lost.
        Nanoseconds share = loss_ ? thread.ran - thread.settled : Nanoseconds{thread.switches};
        shares.emplace_back(tid, static_cast<double>(std::max<Nanoseconds>(share, 1)));
        settle_thread({pid, tid, time}, thread);
    }
    process.clock = 0;
    auto share_of_exited = static_cast<double>(process.switches_of_exited);
    if (clock > 0 && (!shares.empty() || share_of_exited != 0 || !process.expected_clock)) {
        process.switches_of_exited = 0;
        correct(pid, time, shares, share_of_exited,
                clock - std::exchange(process.expected_clock, clock).value_or(clock));
    }
    erase_if(process.active, [&](uint32_t tid) {
        Thread& thread = threads_.at(tid);
        thread.switches = 0;
        return !thread.running_since;
    });
}

void CpuAccounts::correct(uint32_t pid, Nanoseconds time,
                          std::span<const std::pair<uint32_t, double>> shares,
                          double share_of_exited, Nanoseconds difference) {
    double sum = share_of_exited;
    for (auto [tid, share] : shares) sum += share;
    // The process's first thread stands for those that are gone, lest a young one get their time.
    const tracking::Tracker::Process* process = tracker_.find(pid);
    if (share_of_exited != 0 && process != nullptr && !process->threads.empty()) {
        uint32_t first = process->threads.contains(pid) ? pid : process->threads.begin()->first;
        write({pid, first, time},
              std::llround(static_cast<double>(difference) * share_of_exited / sum),
              loss_.value_or(coverage_ == Coverage::kEverything ? WalkEnd::kByChance
                                                                : WalkEnd::kUnseen));
    }
    for (auto [tid, share] : shares) {
        // Ticks fall in the scheduler too, but only without perf's kernel samples do they count.
        const Thread& thread = threads_.at(tid);
        write({pid, tid, time}, std::llround(static_cast<double>(difference) * share / sum),
              loss_ || coverage_ != Coverage::kBothModes ? cause_for(thread) : WalkEnd::kInKernel);
    }
    settled_ += difference;
}

}  // namespace sonde::engines
