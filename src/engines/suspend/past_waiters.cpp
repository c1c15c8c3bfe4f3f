#include "engines/suspend/past_waiters.hpp"

namespace sonde::engines::suspend {

void PastWaiters::add(Wait wait) {
    constexpr size_t kMostKept = 32;
    if (waits_.size() == kMostKept) waits_.erase(waits_.begin());
    waits_.push_back(std::move(wait));
}

std::vector<PastWaiters::Wait> PastWaiters::take_those_for_held_locks(debugger::Debugger& debugger,
                                                                      debugger::ThreadId holder,
                                                                      Nanoseconds now) {
    constexpr Nanoseconds kOldest = 200 * kMillisecond;
    std::vector<Wait> taken;
    // Each reading prolongs the stop, so each lock is read once.
    HashMap<Address, bool> is_held;
    std::erase_if(waits_, [&](const Wait& wait) {
        if (now - wait.moment.time > kOldest) return true;
        auto [lock, is_new] = is_held.try_emplace(wait.position.arguments[0]);
        if (is_new) lock->second = debugger.examine_wait(holder, wait.position).owner == holder.tid;
        if (lock->second) taken.push_back(wait);
        return lock->second;
    });
    return taken;
}

}  // namespace sonde::engines::suspend
