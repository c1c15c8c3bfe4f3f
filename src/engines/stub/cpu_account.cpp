#include "engines/stub/cpu_account.hpp"

namespace sonde::engines::stub {
namespace {

/// Readings come from the program, and sums of them must not overflow.
Nanoseconds plausible(Nanoseconds cpu) { return cpu >= 0 && cpu < Nanoseconds{1} << 58 ? cpu : 0; }

}  // namespace

void CpuAccount::begin(Nanoseconds time, Nanoseconds carried, Nanoseconds process_clock,
                       Nanoseconds thread_clock) {
    total_ = carried;
    settle_process({pid_, pid_, time}, process_clock);
    threads_[pid_] = plausible(thread_clock);
}

void CpuAccount::count(uint32_t tid, Nanoseconds cpu) {
    total_ = plausible(total_ + cpu);
    threads_[tid] = plausible(threads_[tid] + cpu);
}

void CpuAccount::add_unsampled(tracking::Moment moment, Nanoseconds cpu, journal::WalkEnd cause) {
    count(moment.tid, cpu);
    const tracking::Tracker::Process* process = tracker_.find(pid_);
    if (tracker_.recording().interval != 0 && process != nullptr &&
        moment.time < process->handed_over_at)
        tracker_.add_unsampled(moment, cpu, cause);
}

void CpuAccount::settle(tracking::Moment moment, Nanoseconds difference) {
    // No timer is ever this late, unless its signal does not get through.
    constexpr int kLateIntervals = 25;
    bool is_late = difference > kLateIntervals * tracker_.recording().interval;
    Nanoseconds paid = (cause_ || is_late) && difference > 0 ? 0 : std::min(difference, *credit_);
    *credit_ -= paid;
    count(moment.tid, paid);
    add_unsampled(moment, difference - paid,
                  cause_.value_or(is_late ? journal::WalkEnd::kSignalBlocked
                                          : journal::WalkEnd::kBetweenSamples));
}

void CpuAccount::settle_thread(tracking::Moment moment, Nanoseconds clock) {
    if (plausible(clock) != 0) settle(moment, clock - threads_[moment.tid]);
}

void CpuAccount::catch_up(tracking::Moment moment, Nanoseconds clock) {
    clock -= 2 * tracker_.recording().interval;
    if (clock > threads_[moment.tid]) settle_thread(moment, clock);
}

void CpuAccount::settle_process(tracking::Moment moment, Nanoseconds clock) {
    if (plausible(clock) != 0) settle(moment, clock - total_);
}

}  // namespace sonde::engines::stub
