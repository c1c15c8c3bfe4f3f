#include "engines/suspend/stack_walker.hpp"

#include "engines/suspend/frame_size.hpp"

#include "unwind/arch.hpp"
#include "unwind/walker.hpp"

namespace sonde::engines::suspend {
namespace {

using journal::WalkEnd;
using unwind::NativeArch;

constexpr size_t kFirstFetch = 8 * kKiB;
constexpr size_t kLargestFetch = kMiB;
/// A function that calls nothing may keep saved registers this far below the stack pointer.
constexpr uint64_t kRedZone = 128;
constexpr size_t kLeastGap = 4 * kKiB;

}  // namespace

void StackWalker::fetch(Address start, size_t size) {
    if (room_.size() < size) room_.resize(size);
    start_ = start;
    asked_ = size;
    held_ = debugger_.read(id_, start, std::span(room_).first(size));
}

void StackWalker::copy(debugger::ThreadId id, const debugger::Position& position, size_t size) {
    read_live(id, position);
    is_live_ = false;
    fetch(debugger::stack_pointer(position), size);
    ThreadMemory memory(debugger_, id);
    has_ruby_copy_ = ruby_ != nullptr &&
                     ruby_->vm->capture(memory, id.tid, debugger::stack_pointer(position), false);
}

void StackWalker::read_live(debugger::ThreadId id, const debugger::Position& position,
                            bool is_waiting) {
    ruby_ = rubies_ != nullptr && position.is_supported ? rubies_->of(id.pid) : nullptr;
    is_waiting_ = is_waiting;
    id_ = id;
    position_ = position;
    is_live_ = true;
    held_ = {};
    asked_ = 0;
}

bool StackWalker::read(Address address, uint64_t& word) {
    auto is_held = [&] {
        return held_.size() >= sizeof word && address - start_ <= held_.size() - sizeof word;
    };
    if (!is_held()) [[unlikely]] {
        if (is_live_) fetch(address, std::clamp(2 * asked_, kFirstFetch, kLargestFetch));
        if (!is_held()) {
            // Nothing is mapped just past a copy that ended early. Another stack may follow that.
            bool is_past_end = held_.size() < asked_ && address - start_ < held_.size() + kLeastGap;
            fell_short_ |= !is_live_ && !is_past_end;
            return false;
        }
    }
    std::memcpy(&word, &held_[address - start_], sizeof word);
    // Hardly any frame is as large as this.
    changed_stacks_ |=
        address + kRedZone < debugger::stack_pointer(position_) || address > top_ + kMiB;
    top_ = std::max(top_, address + sizeof word);
    return true;
}

unwind::Walk StackWalker::walk_natively(const tracking::AddressSpace& space) {
    if (ruby_ == nullptr)
        return unwind::walk<NativeArch>(position_.registers, Reader{this}, space, *cache_, frames_);
    ruby::NativeTrail trail(space, *ruby_->binary);
    unwind::Walk walk =
        unwind::walk_exactly<NativeArch>(position_.registers, Reader{this}, trail, frames_);
    natives_ = trail.finish();
    return walk;
}

std::optional<Address> StackWalker::infer_frame_pointer(const tracking::AddressSpace& space) {
    FrameSizes sizes(space);
    unwind::walk_exactly<NativeArch>(position_.registers, Reader{this}, sizes, frames_);
    return sizes.frame_pointer();
}

void StackWalker::add_ruby_frames(tracking::RawStack& stack) {
    ThreadMemory memory(debugger_, id_);
    ruby::Vm& vm = *ruby_->vm;
    if (is_live_) {
        // One that waits for its first turn runs no Ruby yet.
        bool must_find =
            vm.runs_ruby(natives_) || (is_waiting_ && vm.threads().is_dedicated(id_.tid));
        has_ruby_copy_ = vm.capture(memory, id_.tid, debugger::stack_pointer(position_), must_find);
    }
    if (!has_ruby_copy_) {
        fell_short_ = !is_live_ && vm.runs_ruby(natives_);
        if (ruby_->mode == ruby::Mode::kOnly) stack.mixed = vm.no_frames();
        return;
    }
    ruby_stack_ = vm.merge(memory, natives_, stack.end, ruby_->mode, is_waiting_);
    fell_short_ = !is_live_ && vm.was_overtaken(memory);
    stack.mixed = ruby_stack_->frames;
    stack.end = ruby_stack_->end;
}

tracking::RawStack StackWalker::walk(const tracking::AddressSpace& space) {
    fell_short_ = changed_stacks_ = false;
    top_ = debugger::stack_pointer(position_);
    frames_[0] = position_.registers.instruction;
    unwind::Walk walk{1, WalkEnd::kUnsupportedCpu};
    while (position_.is_supported) {
        walk = walk_natively(space);
        if (walk.end != WalkEnd::kTooManyFrames || frames_.size() == kMaxFrames) break;
        frames_.resize(std::min(frames_.size() * 8, kMaxFrames));
    }
    fell_short_ &= walk.end != WalkEnd::kRoot;
    // Only memory that is not there can end a live walk so.
    if (walk.end == WalkEnd::kStackCopy && !fell_short_) walk.end = WalkEnd::kBadUnwindInfo;
    tracking::RawStack stack{.user = std::span(frames_).first(walk.frame_count), .end = walk.end};
    ruby_stack_.reset();
    if (ruby_ != nullptr && !fell_short_) add_ruby_frames(stack);
    return stack;
}

}  // namespace sonde::engines::suspend
