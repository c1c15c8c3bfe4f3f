#include "engines/suspend/wait_reader.hpp"

#include "unwind/arch.hpp"

namespace sonde::engines::suspend {
namespace {

constexpr size_t kMostKnown = 128;
/// Bounds the stops of a thread that never waits twice at one place.
constexpr Nanoseconds kStopEvery = 2 * kMillisecond;

bool is_same_place(const unwind::Registers& a, const unwind::Registers& b) {
    constexpr uint8_t kStackPointer = unwind::NativeArch::kRoles.stack_pointer;
    return a.instruction == b.instruction && a.get(kStackPointer) == b.get(kStackPointer);
}

size_t hash_frames(const tracking::RawStack& stack) {
    return boost::hash_range(stack.user.begin(), stack.user.end());
}

}  // namespace

void WaitReader::remember(Thread& thread, const debugger::Position& position,
                          const tracking::RawStack& stack) {
    if (thread.known.size() == kMostKnown) thread.known.erase(thread.known.begin());
    thread.known.push_back({position, hash_frames(stack)});
}

bool WaitReader::has_not_run(debugger::ThreadId id) {
    was_too_late_ = debugger_.activity(id) != activity_;
    return !was_too_late_;
}

std::optional<tracking::RawStack> WaitReader::read(debugger::ThreadId id,
                                                   const tracking::AddressSpace& space,
                                                   bool may_stop) {
    constexpr size_t kLargestCopy = 32 * kKiB;
    was_too_late_ = false;
    auto activity = debugger_.is_stopping(id) ? std::nullopt : debugger_.activity(id);
    if (!activity) return std::nullopt;
    activity_ = *activity;
    std::optional<debugger::Position> position = debugger_.peek(id);
    if (!position) return std::nullopt;
    read_at_ = debugger_.clock().now();
    Thread& thread = threads_[id.tid];
    thread.last_read = *position;
    thread.activity = activity_;
    // A lock can change hands in the time that a walk takes.
    early_cause_ = position->call == debugger::Position::Call::kWait ? std::optional(examine(id))
                                                                     : std::nullopt;
    // Most waits for a fast disk are over within the time that a walk takes, but outlast one copy.
    if (thread.copy_size != 0 && !walker_.has_runtime(id.pid)) {
        walker_.copy(stopped_at(id, *position), thread.copy_size);
        if (!has_not_run(id)) return std::nullopt;
        auto stack = walk_with_known(thread, space);
        if (stack && !walker_.fell_short()) return stack;
    }
    auto stack = walk_live(id, thread, space, may_stop);
    if (!stack || !has_not_run(id)) return std::nullopt;
    size_t needed = walker_.top() - debugger::stack_pointer(*position) + kKiB;
    thread.copy_size = needed <= kLargestCopy ? std::max(needed, thread.copy_size) : 0;
    return stack;
}

std::optional<tracking::RawStack> WaitReader::walk_with_known(Thread& thread,
                                                              const tracking::AddressSpace& space) {
    tracking::RawStack stack = walker_.walk(space);
    if (stack.end != journal::WalkEnd::kRegisterMissing) return stack;
    for (Known& known : thread.known) {
        if (!is_same_place(known.position.registers, thread.last_read.registers)) continue;
        walker_.replace_registers(known.position.registers);
        stack = walker_.walk(space);
        if (hash_frames(stack) != known.frames_hash) continue;
        // Do not reuse the link register again: nothing on the stack would show that the next wait
        // here has another caller.
        if constexpr (constexpr uint8_t kLink = unwind::NativeArch::kRoles.link_register;
                      kLink < kMaxRegisters)
            known.position.registers.set(kLink, std::nullopt);
        return stack;
    }
    return std::nullopt;
}

std::optional<tracking::RawStack> WaitReader::walk_live(debugger::ThreadId id, Thread& thread,
                                                        const tracking::AddressSpace& space,
                                                        bool may_stop) {
    const debugger::Position* position = &thread.last_read;
    auto walk_from = [&](const debugger::Position& start) {
        walker_.read_live(stopped_at(id, start), true);
        return walker_.walk(space);
    };
    walker_.read_live(stopped_at(id, *position), true);
    if (auto stack = walk_with_known(thread, space)) return stack;
    auto status = may_stop && position->call != debugger::Position::Call::kTransfer
                      ? debugger_.status(id)
                      : std::nullopt;
    if (status && status->state != os::TaskStatus::State::kUninterruptible) {
        if (debugger_.clock().now() < thread.next_stop) return std::nullopt;
        thread.is_asked = static_cast<bool>(debugger_.request_stop_in_wait(id, *position));
        if (thread.is_asked) return std::nullopt;
    }
    walker_.read_live(stopped_at(id, *position), true);
    if (auto pointer = walker_.infer_frame_pointer(space)) {
        debugger::Position inferred = *position;
        inferred.registers.set(unwind::NativeArch::kRoles.frame_pointer, pointer);
        tracking::RawStack stack = walk_from(inferred);
        if (stack.end == journal::WalkEnd::kRoot) {
            remember(thread, inferred, stack);
            return stack;
        }
    }
    return walk_from(*position);
}

Nanoseconds WaitReader::delay_until(debugger::ThreadId id, Nanoseconds time) {
    debugger::Activity before = activity_of(id);
    debugger::Activity now = debugger_.activity(id).value_or(before);
    // If it has got a CPU more than once, all the time since `time` may have been delay too.
    Nanoseconds later = now.timeslices > before.timeslices + 1 ? debugger_.clock().now() - time : 0;
    return std::max<Nanoseconds>(now.delay - before.delay - later, 0);
}

bool WaitReader::take(const debugger::Stop& stop, const tracking::AddressSpace& space) {
    auto found = threads_.find(stop.id.tid);
    if (found == threads_.end() || !std::exchange(found->second.is_asked, false)) return false;
    Thread& thread = found->second;
    thread.next_stop = debugger_.clock().now() + kStopEvery;
    if (!stop.position) return true;
    walker_.read_live(stopped_at(stop.id, *stop.position));
    remember(thread, *stop.position, walker_.walk(space));
    return true;
}

}  // namespace sonde::engines::suspend
