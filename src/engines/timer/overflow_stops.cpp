#include "engines/timer/overflow_stops.hpp"

#include <algorithm>

#include "engines/timer/remote_timers.hpp"
#include "os/clock.hpp"

namespace sonde::engines::timer {
namespace {

constexpr Nanoseconds kCheckEvery = 100'000;
/// A thread that is in the kernel, or has no CPU, may take longer. Its request is then cancelled
/// and made again.
constexpr Nanoseconds kLongestRequest = kMillisecond;

}  // namespace

Result<> OverflowStops::request(ThreadId id) {
    auto event = events_.find(id.tid);
    if (event == events_.end()) {
        if (events_.size() >= most_events_)
            std::erase_if(events_, [&](const auto& entry) {
                return !is_pending(entry.first) && !carried_.contains(entry.first);
            });
        auto opened = OverflowSignal::open(id.tid);
        if (!opened) return Error{{}, opened.error().code == EACCES ? EPERM : opened.error().code};
        event = events_.emplace(id.tid, *std::move(opened)).first;
    }
    debugger::Activity activity = debugger_.activity(id).value_or(debugger::Activity{});
    auto state = ThreadState::of(id.tid);
    int signal = state ? event->second.choose_signal(*state, activity.cpu) : 0;
    if (signal == 0 || expects_ignored_signal(id)) {
        bool is_blocked = signal == 0 && state && state->blocks(SIGURG);
        obstacles_[id.tid] =
            is_blocked ? journal::WalkEnd::kSignalBlocked : journal::WalkEnd::kNoHarmlessStop;
        return Error{{}, EAGAIN};
    }
    obstacles_.erase(id.tid);
    if (int code = tracees_.seize(id); code != 0) return Error{{}, code};
    if (pending_.empty()) pending_since_ = monotonic_now();
    pending_[id.tid] = id;
    lingering_.erase(id.tid);
    timeslices_[id.tid] = activity.timeslices;
    Result<> enabled = event->second.enable(signal);
    next_check_ = monotonic_now() + kCheckEvery;
    if (!enabled) cancel_pending();
    return enabled;
}

std::optional<journal::WalkEnd> OverflowStops::obstacle(uint32_t tid) const {
    auto found = obstacles_.find(tid);
    return found != obstacles_.end() ? std::optional(found->second) : std::nullopt;
}

bool OverflowStops::has_sent(uint32_t tid, const siginfo_t& info) const {
    auto event = events_.find(tid);
    return event != events_.end() && event->second.has_sent(info);
}

bool OverflowStops::note_stop(uint32_t tid) {
    lingering_.erase(tid);
    if (pending_.erase(tid) + carried_.erase(tid) == 0) return false;
    events_.at(tid).disable(true);
    return true;
}

void OverflowStops::resume(ThreadId id) {
    auto event = events_.find(id.tid);
    bool wants_signal = event != events_.end() && event->second.relies_on_ordinary_signal();
    auto state = wants_signal ? ThreadState::of(id.tid) : std::nullopt;
    auto injection = state && may_inject_ && has_only_our_filters(*state)
                         ? debugger::Injection::begin(id.tid)
                         : std::nullopt;
    if (!injection) return tracees_.detach(id.tid);
    RemoteTimers::disarm_signal(*injection, *state);
    tracees_.finish(id, *injection);
}

void OverflowStops::expire() {
    Nanoseconds now = monotonic_now();
    std::erase_if(lingering_, [&](auto entry) {
        if (tracees_.has(entry.first)) return false;
        if (carried_.erase(entry.first) != 0) events_.at(entry.first).disable(false);
        return true;
    });
    if (std::ranges::any_of(lingering_,
                            [&](auto entry) { return now > entry.second + kTracedInFragileWait; }))
        tracees_.release_all();
    if (pending_.empty() || now < next_check_) return;
    next_check_ = now + kCheckEvery;
    auto is_waiting = [&](auto entry) {
        auto status = debugger_.status(entry.second);
        // A stopped thread has most likely just stopped for our signal.
        using enum os::TaskStatus::State;
        return !tracees_.has(entry.first) || !status ||
               (status->state != kRunning && status->state != kStopped);
    };
    std::erase_if(pending_, [&](auto entry) {
        if (!is_waiting(entry)) return false;
        OverflowSignal& event = events_.at(entry.first);
        // Carry the request over only if the thread was on a CPU. A thread that was only runnable
        // would always be sampled where it wakes, which is biased.
        bool was_on_cpu =
            debugger_.activity(entry.second).value_or(debugger::Activity{}).timeslices ==
            timeslices_[entry.first];
        if (was_on_cpu && !event.is_ordinary()) {
            carried_.insert(entry.first);
        } else {
            carried_.erase(entry.first);
            event.disable(false);
        }
        lingering_[entry.first] = now;
        return true;
    });
    if (now > pending_since_ + kLongestRequest) cancel_pending();
}

void OverflowStops::cancel_all() {
    cancel_pending();
    for (uint32_t tid : std::exchange(carried_, {})) events_.at(tid).disable(false);
}

void OverflowStops::cancel_pending() {
    for (auto [tid, id] : std::exchange(pending_, {})) {
        events_.at(tid).disable(false);
        carried_.erase(tid);
        lingering_[tid] = monotonic_now();
    }
}

void OverflowStops::forget(uint32_t tid) {
    if (pending_.erase(tid) != 0) lingering_[tid] = 0;
    carried_.erase(tid);
    timeslices_.erase(tid);
    events_.erase(tid);
    obstacles_.erase(tid);
}

}  // namespace sonde::engines::timer
