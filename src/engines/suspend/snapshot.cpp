#include "engines/suspend/snapshot.hpp"

#include <cerrno>

#include "base/clock.hpp"
#include "engines/suspend/targets.hpp"
#include "engines/suspend/wait_reader.hpp"

namespace sonde::engines::suspend {
namespace {

using State = trace::TaskStatus::State;

/// For a thread that cannot get a CPU.
constexpr Nanoseconds kPatience = 2 * kSecond;
constexpr Nanoseconds kPause = kMillisecond / 50;

class Snapshot {
public:
    Snapshot(Debugger& debugger, trace::Tracker& tracker)
        : debugger_(debugger), tracker_(tracker), targets_(debugger, tracker, [](uint32_t) {}) {}

    /// Nothing if the thread is gone.
    std::optional<State> add(const Birth& birth, const std::function<void()>& when_scanned) {
        ThreadId id = birth.id;
        std::optional<State> first;
        for (Nanoseconds end = monotonic_now() + kPatience;
             monotonic_now() < end && !done_.contains(id.tid);) {
            auto activity = debugger_.activity(id);
            auto status = debugger_.status(id);
            if (!status || status->state == State::kDead) return std::nullopt;
            if (!first) targets_.add(birth, *status, monotonic_now());
            first = first.value_or(status->state);
            if (!targets_.update(id, *status, monotonic_now())) break;
            if (!std::exchange(is_scanned_, true)) when_scanned();
            if (status->state != State::kRunning) {
                auto stack = targets_.prove(id, true, [&](const trace::AddressSpace& space) {
                    return wait_reader_.read(id, space, true);
                });
                if (stack && debugger_.activity(id) == activity) keep(id, *stack);
            } else if (!debugger_.is_stopping(id)) {
                Result<> asked = debugger_.request_stop(id);
                if (!asked && asked.error().code != EAGAIN) break;
            }
            collect_stops();
        }
        return first;
    }

private:
    void keep(ThreadId id, const trace::RawStack& stack) {
        if (done_.insert(id.tid).second)
            tracker_.sample(targets_.process(id), {id.pid, id.tid, monotonic_now()}, stack, {1}, 0);
    }

    void collect_stops() {
        if (debugger_.stopping_count() != 0) debugger_.wait(-1, kPause);
        while (auto stop = debugger_.next_stop()) {
            std::optional<trace::RawStack> stack;
            if (stop->position) {
                walker_.read_live(stop->id, *stop->position);
                stack = targets_.prove(stop->id, true, [&](const trace::AddressSpace& space) {
                    return walker_.walk(space);
                });
            }
            debugger_.resume(*stop);
            if (stack) keep(stop->id, *stack);
        }
    }

    Debugger& debugger_;
    trace::Tracker& tracker_;
    StackWalker walker_{debugger_};
    WaitReader wait_reader_{debugger_, walker_};
    Targets targets_;
    bool is_scanned_ = false;
    boost::unordered_flat_set<uint32_t> done_;
};

}  // namespace

HashMap<uint32_t, State> take_snapshot(uint32_t pid, Debugger& debugger, trace::Tracker& tracker,
                                       const std::function<void()>& when_scanned) {
    debugger.follow(pid, true);
    Snapshot snapshot(debugger, tracker);
    HashMap<uint32_t, State> states;
    for (const Birth& birth : debugger.births()) {
        if (birth.id.pid != pid) continue;
        if (auto state = snapshot.add(birth, when_scanned)) states[birth.id.tid] = *state;
    }
    return states;
}

}  // namespace sonde::engines::suspend
