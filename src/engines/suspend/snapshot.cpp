#include "engines/suspend/snapshot.hpp"

#include <cerrno>

#include "engines/suspend/targets.hpp"
#include "engines/suspend/wait_reader.hpp"
#include "os/clock.hpp"

namespace sonde::engines::suspend {
namespace {

using State = os::TaskStatus::State;

/// For a thread that cannot get a CPU.
constexpr Nanoseconds kLongestSnapshot = 2 * kSecond;
constexpr Nanoseconds kShortestPatience = 50 * kMillisecond;
constexpr Nanoseconds kPause = kMillisecond / 50;

class Snapshot {
public:
    Snapshot(debugger::Debugger& debugger, tracking::Tracker& tracker, ruby::Options ruby)
        : debugger_(debugger),
          tracker_(tracker),
          rubies_(debugger, tracker, ruby),
          targets_(debugger, tracker, rubies_, [](uint32_t) {}) {}

    /// Nothing if the thread is gone.
    std::optional<State> add(const debugger::Birth& birth,
                             const std::function<void()>& when_scanned) {
        debugger::ThreadId id = birth.id;
        std::optional<State> state;
        awaited_ = id.tid;
        for (Nanoseconds end = monotonic_now() + patience_; !done_.contains(id.tid);) {
            auto activity = debugger_.activity(id);
            auto status = debugger_.status(id);
            if (!status || status->state == State::kDead) return std::nullopt;
            if (!state) targets_.add(birth, *status, monotonic_now());
            // The state goes with the stack, but not a stop that is our own.
            if (!state || (status->state != State::kStopped && !debugger_.is_stopping(id)))
                state = status->state;
            if (!targets_.update(id, *status, monotonic_now())) break;
            if (!std::exchange(is_scanned_, true)) {
                when_scanned();
                rubies_.update(id, true);
            }
            bool is_refused = false;
            if (status->state != State::kRunning) {
                auto stack = targets_.prove(id, true, [&](const tracking::AddressSpace& space) {
                    return wait_reader_.read(id, space, true);
                });
                if (stack && debugger_.activity(id) == activity) keep(id, *stack);
            } else if (!debugger_.is_stopping(id)) {
                is_refused = !ask_to_stop(id);
            }
            collect_stops();
            if (done_.contains(id.tid) || (!is_refused && monotonic_now() < end)) continue;
            // What keeps one thread from stopping is likely to keep the next too.
            patience_ = std::max(patience_ / 2, kShortestPatience);
            if (auto obstacle = debugger_.obstacle(id)) keep(id, {.end = *obstacle});
            break;
        }
        return state;
    }

    /// Adds those of Ruby's threads that have no native one now, and returns their ids.
    std::vector<uint32_t> add_parked(debugger::ThreadId id) {
        RubyProcess* ruby = rubies_.of(id.pid);
        if (ruby == nullptr) return {};
        std::vector<uint32_t> tids;
        ThreadMemory memory(debugger_, id);
        for (ruby::ThreadState& thread : ruby->vm->threads().list(memory)) {
            if (ruby_threads_.contains(thread.address) ||
                !ruby->vm->capture(memory, std::move(thread)))
                continue;
            ruby::Vm::Stack stack = ruby->vm->merge(memory, {}, {}, ruby->mode, true);
            if (!stack.is_lightweight) continue;
            tracking::Moment moment{id.pid, id.tid, monotonic_now()};
            moment.tid = tids.emplace_back(rubies_.thread_for(moment, stack));
            tracker_.sample(targets_.process(id), moment, {.mixed = stack.frames}, {1}, 0);
        }
        return tids;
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
        tracking::Moment moment{id.pid, id.tid, monotonic_now()};
        if (const auto* ruby = is_unsampled(stack.end) ? nullptr : walker_.ruby_stack()) {
            ruby_threads_.insert(ruby->thread);
            if (!ruby->thread_name.empty()) tracker_.rename(moment, ruby->thread_name);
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
                walker_.read_live(stop->id, *stop->position,
                                  stop->position->call == debugger::Position::Call::kInterrupted);
                stack = targets_.prove(stop->id, true, [&](const tracking::AddressSpace& space) {
                    return walker_.walk(space);
                });
            }
            debugger_.resume(*stop);
            if (stack) keep(stop->id, *stack);
        }
    }

    debugger::Debugger& debugger_;
    tracking::Tracker& tracker_;
    Rubies rubies_;
    StackWalker walker_{debugger_, &rubies_};
    WaitReader wait_reader_{debugger_, walker_};
    Targets targets_;
    bool is_scanned_ = false;
    /// The thread whose stack is being read. Others may stop unasked.
    uint32_t awaited_ = 0;
    Nanoseconds patience_ = kLongestSnapshot;
    boost::unordered_flat_set<uint32_t> done_;
    boost::unordered_flat_set<Address> ruby_threads_;
};

}  // namespace

HashMap<uint32_t, State> take_snapshot(uint32_t pid, debugger::Debugger& debugger,
                                       tracking::Tracker& tracker, ruby::Options ruby,
                                       const std::function<void()>& when_scanned) {
    debugger.follow(pid, true);
    Snapshot snapshot(debugger, tracker, ruby);
    HashMap<uint32_t, State> states;
    for (const debugger::Birth& birth : debugger.births()) {
        if (birth.id.pid != pid) continue;
        if (auto state = snapshot.add(birth, when_scanned)) states[birth.id.tid] = *state;
    }
    for (uint32_t tid : snapshot.add_parked({pid, pid})) states[tid] = State::kWaiting;
    return states;
}

}  // namespace sonde::engines::suspend
