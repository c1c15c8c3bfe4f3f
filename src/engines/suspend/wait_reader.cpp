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

std::optional<tracking::RawStack> WaitReader::read(debugger::ThreadId id,
                                                   const tracking::AddressSpace& space,
                                                   bool may_stop) {
    std::optional<debugger::Position> position =
        debugger_.is_stopping(id) ? std::nullopt : debugger_.peek(id);
    if (!position) return std::nullopt;
    Thread& thread = threads_[id.tid];
    thread.last_read = *position;
    auto walk_from = [&](const debugger::Position& start) {
        walker_.read_live(stopped_at(id, start), true);
        return walker_.walk(space);
    };
    tracking::RawStack stack = walk_from(*position);
    if (stack.end != journal::WalkEnd::kRegisterMissing) return stack;

    for (Known& known : thread.known) {
        if (!is_same_place(known.position.registers, position->registers)) continue;
        stack = walk_from(known.position);
        if (hash_frames(stack) != known.frames_hash) continue;
        // Do not reuse the link register again: nothing on the stack would show that the next wait
        // here has another caller.
        if constexpr (constexpr uint8_t kLink = unwind::NativeArch::kRoles.link_register;
                      kLink < kMaxRegisters)
            known.position.registers.set(kLink, std::nullopt);
        return stack;
    }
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
        stack = walk_from(inferred);
        if (stack.end == journal::WalkEnd::kRoot) {
            remember(thread, inferred, stack);
            return stack;
        }
    }
    return walk_from(*position);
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
