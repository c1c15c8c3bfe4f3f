#include "decoders/perf/wake_log.hpp"

#include <algorithm>

namespace sonde::decoders {

void WakeLog::add(uint32_t pid, Address futex, Nanoseconds time, uint32_t waker) {
    constexpr size_t kMostTurns = 1024;
    std::deque<tracking::Blame>& turns = turns_[{pid, futex}];
    if (turns.empty() || turns.back().culprit != waker)
        turns.push_back({turns.empty() ? 0 : turns.back().end, time, waker});
    turns.back().end = time;
    if (turns.size() <= kMostTurns) return;
    turns.pop_front();
    turns.front() = {0, turns.front().end, 0};
}

void WakeLog::split(uint32_t pid, Address futex, Nanoseconds start,
                    std::vector<tracking::Blame>& parts) const {
    auto found = turns_.find({pid, futex});
    if (found == turns_.end()) return;
    const std::deque<tracking::Blame>& turns = found->second;
    for (auto turn = std::ranges::upper_bound(turns, start, {}, &tracking::Blame::end);
         turn != turns.end(); ++turn)
        parts.push_back({std::max(turn->start, start), turn->end, turn->culprit});
}

void WakeLog::tidy(Nanoseconds now) {
    constexpr size_t kManyFutexes = 4096;
    if (turns_.size() > kManyFutexes)
        boost::unordered::erase_if(
            turns_, [&](const auto& entry) { return entry.second.back().end < now - kSecond / 4; });
}

}  // namespace sonde::decoders
