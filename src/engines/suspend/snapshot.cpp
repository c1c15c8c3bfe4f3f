#include "engines/suspend/snapshot.hpp"

#include <cerrno>

#include "engines/suspend/targets.hpp"
#include "engines/suspend/wait_reader.hpp"

namespace sonde::engines::suspend {
namespace {

using State = os::TaskStatus::State;

/// How long to wait for the stop of a thread that cannot get a CPU.
constexpr Nanoseconds kLongestSnapshot = 2 * kSecond;
constexpr Nanoseconds kShortestPatience = 50 * kMillisecond;
constexpr Nanoseconds kPause = kMillisecond / 50;

class Snapshot {
public:
    Snapshot(debugger::Debugger& debugger, tracking::Tracker& tracker,
             const runtimes::RuntimeKinds& kinds)
        : debugger_(debugger),
          tracker_(tracker),
          clock_(debugger.clock()),
          runtimes_(kinds, debugger, tracker, clock_),
          targets_(debugger, tracker, runtimes_, [](uint32_t) {}) {}

    /// Nothing if the thread is gone.
    std::optional<State> add(const debugger::Birth& birth,
                             const std::function<void()>& when_scanned) {
        debugger::ThreadId id = birth.id;
        std::optional<State> state;
        awaited_ = id.tid;
        stopped_in_wait_ = false;
        for (Nanoseconds end = clock_.now() + patience_; !done_.contains(id.tid);) {
            auto status = debugger_.status(id);
            if (!status || status->state == State::kDead) return std::nullopt;
            if (!state) targets_.add(birth, *status, clock_.now());
            // Keep the state that matches the stack, but ignore a stopped state that we have
            // caused.
            if (!state || (status->state != State::kStopped && !debugger_.is_stopping(id)))
                state = status->state;
            if (!targets_.update(id, *status, clock_.now())) break;
            if (!std::exchange(is_scanned_, true)) {
                when_scanned();
                runtimes_.update(id, true);
            }
            bool is_refused = false;
            if (status->state != State::kRunning) {
                auto stack =
                    targets_.walk_revalidated(id, true, [&](const tracking::AddressSpace& space) {
                        return wait_reader_.read(id, space, true);
                    });
                if (stack) {
                    keep(id, *stack);
                    waiting_[id.tid] = wait_reader_.activity();
                }
            } else if (!debugger_.is_stopping(id)) {
                is_refused = !ask_to_stop(id);
            }
            collect_stops();
            if (done_.contains(id.tid) || (!is_refused && clock_.now() < end)) continue;
            // What keeps one thread from stopping is likely to keep the next too.
            patience_ = std::max(patience_ / 2, kShortestPatience);
            if (auto obstacle = debugger_.obstacle(id)) keep(id, {.end = *obstacle});
            break;
        }
        return stopped_in_wait_ && state == State::kRunning ? State::kWaiting : state;
    }

    /// Samples the runtime's threads that are not on a native thread now, and returns their tids.
    std::vector<uint32_t> add_parked(debugger::ThreadId id) {
        sampling::AttachedRuntime* attached = runtimes_.of(id.pid);
        if (attached == nullptr) return {};
        std::vector<uint32_t> tids;
        sampling::ThreadMemory memory(debugger_, id);
        attached->runtime->capture_each_thread(memory, [&](Address thread) {
            if (logical_threads_.contains(thread)) return;
            runtimes::MixedStack stack = attached->runtime->decode(memory, {}, {}, true);
            if (!stack.thread.is_lightweight) return;
            tracking::Moment moment{id.pid, id.tid, clock_.now()};
            moment.tid = tids.emplace_back(runtimes_.tid_for(moment, stack.thread));
            tracker_.sample(targets_.process(id), moment, {.mixed = stack.frames}, {1}, 0);
        });
        return tids;
    }

    /// Only for threads that have not run from before all owners were read until after. So these
    /// waits all lasted at one instant, and a cycle of them is a deadlock.
    HashMap<uint32_t, tracking::WaitCause> find_owners(uint32_t pid) {
        HashMap<uint32_t, tracking::WaitCause> waits;
        for (const auto& [tid, activity] : waiting_) waits[tid] = wait_reader_.examine({pid, tid});
        boost::unordered::erase_if(waits, [&](const auto& entry) {
            return entry.second.owner == 0 ||
                   debugger_.activity({pid, entry.first}) != waiting_[entry.first];
        });
        return waits;
    }

private:
    /// False if asking again is of no use.
    bool ask_to_stop(debugger::ThreadId id) {
        Result<> asked;
        debugger_.drive([&] {
            asked = debugger_.request_stop(id);
            while (!debugger_.interrupts() && debugger_.is_stopping(id)) take_stops();
        });
        return asked || asked.error().code == EAGAIN;
    }

    void keep(debugger::ThreadId id, const tracking::RawStack& stack) {
        if (!done_.insert(id.tid).second) return;
        tracking::Moment moment{id.pid, id.tid, clock_.now()};
        if (const auto* logical = is_unsampled(stack.end) ? nullptr : walker_.logical_thread()) {
            logical_threads_.insert(logical->id);
            if (!logical->name.empty()) tracker_.set_runtime_name(moment, logical->name);
        }
        tracker_.sample(targets_.process(id), moment, stack, {1}, 0);
    }

    void collect_stops() {
        debugger_.drive([&] {
            do {
                take_stops();
            } while (!debugger_.interrupts() && debugger_.stopping_count() != 0);
        });
    }

    void take_stops() {
        if (debugger_.stopping_count() != 0 || !debugger_.interrupts()) debugger_.wait(-1, kPause);
        while (auto stop = debugger_.next_stop()) {
            std::optional<tracking::RawStack> stack;
            if (stop->position && targets_.has(stop->id.pid) && stop->id.tid == awaited_) {
                stopped_in_wait_ = stop->position->call == debugger::Position::Call::kInterrupted;
                walker_.read_live(stopped_at(stop->id, *stop->position), stopped_in_wait_);
                stack = targets_.walk_revalidated(
                    stop->id, true,
                    [&](const tracking::AddressSpace& space) { return walker_.walk(space); });
            }
            debugger_.resume(*stop);
            if (stack) keep(stop->id, *stack);
        }
    }

    debugger::Debugger& debugger_;
    tracking::Tracker& tracker_;
    const Clock& clock_;
    sampling::ProcessRuntimes runtimes_;
    sampling::StackWalker walker_{debugger_, &runtimes_};
    WaitReader wait_reader_{debugger_, walker_};
    Targets targets_;
    bool is_scanned_ = false;
    /// The thread whose stack is being read. Other threads may stop without a request.
    uint32_t awaited_ = 0;
    /// The awaited thread was stopped in a wait, whatever its status said a moment before.
    bool stopped_in_wait_ = false;
    Nanoseconds patience_ = kLongestSnapshot;
    boost::unordered_flat_set<uint32_t> done_;
    /// By tid, the activity of the threads whose stacks were read in a wait.
    HashMap<uint32_t, debugger::Activity> waiting_;
    boost::unordered_flat_set<Address> logical_threads_;
};

}  // namespace

ThreadStates take_snapshot(uint32_t pid, debugger::Debugger& debugger, tracking::Tracker& tracker,
                           const runtimes::RuntimeKinds& kinds,
                           const std::function<void()>& when_scanned) {
    debugger.follow(pid, true);
    Snapshot snapshot(debugger, tracker, kinds);
    HashMap<uint32_t, State> states;
    for (const debugger::Birth& birth : debugger.births()) {
        if (birth.id.pid != pid) continue;
        if (auto state = snapshot.add(birth, when_scanned)) states[birth.id.tid] = *state;
    }
    for (uint32_t tid : snapshot.add_parked({pid, pid})) states[tid] = State::kWaiting;
    return {std::move(states), snapshot.find_owners(pid)};
}

}  // namespace sonde::engines::suspend
