#include "engines/stub/cpu_account.hpp"

namespace sonde::engines::stub {
namespace {

using journal::WalkEnd;

/// Readings come from the program, and sums of them must not overflow.
Nanoseconds plausible(Nanoseconds cpu) { return cpu >= 0 && cpu < Nanoseconds{1} << 58 ? cpu : 0; }

}  // namespace

void CpuAccount::begin(Nanoseconds time, Nanoseconds carried, Nanoseconds process_clock,
                       Nanoseconds thread_clock) {
    Nanoseconds start = std::max(carried, plausible(process_clock));
    process_ = {start, start};
    threads_[pid_] = {plausible(thread_clock), plausible(thread_clock)};
    if (tracking::Moment moment{pid_, pid_, time}; is_recorded(moment))
        tracker_.add_balance(moment, start - carried, WalkEnd::kStarting);
}

bool CpuAccount::is_recorded(tracking::Moment moment) const {
    const tracking::Tracker::Process* process = tracker_.find(pid_);
    return tracker_.recording().interval != 0 && process != nullptr &&
           moment.time < process->handed_over_at;
}

void CpuAccount::count(uint32_t tid, Nanoseconds cpu) {
    for (Marks* marks : {&process_, &threads_[tid]})
        marks->accounted = plausible(marks->accounted + cpu);
}

void CpuAccount::add_unsampled(tracking::Moment moment, Nanoseconds cpu, WalkEnd cause) {
    count(moment.tid, cpu);
    if (is_recorded(moment)) tracker_.add_unsampled(moment, cpu, cause);
}

void CpuAccount::add_paused(tracking::Moment moment, Nanoseconds cpu) {
    count(moment.tid, cpu);
    has_paused_ = true;
    tracker_.add_balance(moment, cpu, WalkEnd::kPaused);
}

Nanoseconds CpuAccount::settle(tracking::Moment moment, Marks& marks, Nanoseconds clock) {
    Nanoseconds balance = clock - marks.accounted;
    // No timer misses this much, and most of the time, unless its signal does not get through.
    constexpr int kLateIntervals = 25;
    bool is_late = balance > kLateIntervals * tracker_.recording().interval &&
                   balance > marks.accounted - marks.settled;
    marks = {clock, clock};
    WalkEnd cause = cause_.value_or(is_late ? WalkEnd::kSignalBlocked : WalkEnd::kByChance);
    // A long system call looks the same until it returns, and its sample arrives.
    Nanoseconds made_up = std::clamp<Nanoseconds>(-balance, 0, late_);
    late_ = plausible(late_ + (cause == WalkEnd::kSignalBlocked ? balance : -made_up));
    if (!is_recorded(moment)) return balance;
    tracker_.add_balance(moment, -made_up, WalkEnd::kSignalBlocked);
    // The clocks also count the pauses, whose error of sampling must not reach the other samples.
    if (has_paused_ && cause == WalkEnd::kByChance) return balance;
    using enum journal::UsageKind;
    tracker_.add_balance(moment, balance + made_up, cause,
                         &marks == &process_ ? kProcessBalance : kThreadBalance);
    return balance;
}

void CpuAccount::settle_thread(tracking::Moment moment, Nanoseconds clock) {
    if (plausible(clock) == 0) return;
    process_.accounted =
        plausible(process_.accounted + settle(moment, threads_[moment.tid], clock));
}

void CpuAccount::settle_process(tracking::Moment moment, Nanoseconds clock) {
    if (plausible(clock) != 0) settle(moment, process_, clock);
}

}  // namespace sonde::engines::stub
