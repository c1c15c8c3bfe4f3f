#include "tracking/waits/held_blame.hpp"

namespace sonde::tracking {

void HeldBlame::add(Moment moment, const RawStack& stack, journal::WaitKind kind,
                    std::vector<Blame> parts, double scale) {
    constexpr Nanoseconds kLongWait = 10 * kMillisecond;
    if (parts.empty() || parts.back().end - parts.front().start < kLongWait)
        return tracker_.blame(moment, stack, kind, parts, scale);
    waits_.push_back({moment, KeptStack(stack), kind, std::move(parts)});
}

void HeldBlame::on_exit(Moment moment) {
    advance(moment.time);
    std::erase_if(waits_, [&](const Wait& wait) { return wait.moment.tid == moment.tid; });
}

void HeldBlame::advance(Nanoseconds time) {
    constexpr Nanoseconds kTimeToDie = 5 * kMillisecond;
    for (; !waits_.empty() && waits_.front().moment.time < time - kTimeToDie; waits_.pop_front()) {
        const Wait& wait = waits_.front();
        const Tracker::Process* process = tracker_.find(wait.moment.pid);
        if (process != nullptr && process->threads.contains(wait.moment.tid))
            tracker_.blame(wait.moment, wait.stack.view(), wait.kind, wait.parts);
    }
}

}  // namespace sonde::tracking
