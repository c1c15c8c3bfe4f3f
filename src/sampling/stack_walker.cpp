#include "sampling/stack_walker.hpp"

#include "sampling/frame_size.hpp"
#include "sampling/native_trail.hpp"

namespace sonde::sampling {
namespace {

using journal::WalkEnd;
using unwind::NativeArch;

constexpr size_t kFirstFetch = 8 * kKiB;
constexpr size_t kLargestFetch = kMiB;
constexpr size_t kLeastGap = 4 * kKiB;

}  // namespace

void StackWalker::fetch(Address start, size_t size) {
    if (buffer_.size() < size) buffer_.resize(size);
    start_ = start;
    asked_ = size;
    held_ = memory_.read(thread_.id, start, std::span(buffer_).first(size));
}

void StackWalker::copy(const StoppedThread& thread, size_t size) {
    read_live(thread);
    is_live_ = false;
    fetch(thread.stack_pointer(), size);
    ThreadMemory memory(memory_, thread.id);
    has_capture_ = attached_ != nullptr &&
                   attached_->runtime->capture(
                       memory, attached_->describe(memory_, thread.id, thread.registers, false));
}

void StackWalker::read_live(const StoppedThread& thread, bool is_waiting) {
    attached_ =
        runtimes_ != nullptr && thread.is_supported ? runtimes_->of(thread.id.pid) : nullptr;
    is_waiting_ = is_waiting;
    thread_ = thread;
    is_live_ = true;
    held_ = {};
    asked_ = 0;
}

bool StackWalker::read(Address address, uint64_t& word) {
    auto is_held = [&] {
        return held_.size() >= sizeof word && address - start_ <= held_.size() - sizeof word;
    };
    if (!is_held()) [[unlikely]] {
        // Fetches grow only along one stack.
        bool is_further_up = address - start_ < 2 * asked_;
        if (is_live_)
            fetch(address, is_further_up ? std::min(2 * asked_, kLargestFetch) : kFirstFetch);
        if (!is_held()) {
            // A copy that came back short ended at unmapped memory, so a larger copy would not help
            // just past its end. An address further on may be in another stack.
            bool is_past_end = held_.size() < asked_ && address - start_ < held_.size() + kLeastGap;
            fell_short_ |= !is_live_ && !is_past_end;
            return false;
        }
    }
    std::memcpy(&word, &held_[address - start_], sizeof word);
    // Hardly any frame is as large as 1 MiB, so such a jump means another stack.
    changed_stacks_ |=
        address + unwind::kRedZone < thread_.stack_pointer() || address > top_ + kMiB;
    top_ = std::max(top_, address + sizeof word);
    return true;
}

unwind::Walk StackWalker::walk_natively(const tracking::AddressSpace& space) {
    if (attached_ == nullptr)
        return unwind::walk<NativeArch>(thread_.registers, Reader{this}, space, *cache_, frames_);
    NativeTrail trail(space, *attached_);
    unwind::Walk walk =
        unwind::walk_exactly<NativeArch>(thread_.registers, Reader{this}, trail, frames_);
    natives_ = trail.finish();
    return walk;
}

std::optional<Address> StackWalker::infer_frame_pointer(const tracking::AddressSpace& space) {
    FrameSizes sizes(space);
    unwind::walk_exactly<NativeArch>(thread_.registers, Reader{this}, sizes, frames_);
    return sizes.frame_pointer();
}

void StackWalker::add_runtime_frames(tracking::RawStack& stack) {
    ThreadMemory memory(memory_, thread_.id);
    runtimes::Runtime& runtime = *attached_->runtime;
    if (is_live_) {
        runtimes::NativeThread thread =
            attached_->describe(memory_, thread_.id, thread_.registers, is_waiting_);
        thread.frames = natives_;
        has_capture_ = runtime.capture(memory, thread);
    }
    if (!has_capture_) {
        fell_short_ = !is_live_ && runtime.runs_in(natives_);
        stack.mixed = runtime.frames_of_other_threads();
        return;
    }
    mixed_ = runtime.decode(memory, natives_, stack.end, is_waiting_);
    fell_short_ = !is_live_ && runtime.is_stale(memory);
    stack.mixed = mixed_->frames;
    stack.end = mixed_->end;
    stack.global_lock = mixed_->thread.global_lock();
}

tracking::RawStack StackWalker::walk(const tracking::AddressSpace& space) {
    fell_short_ = changed_stacks_ = false;
    top_ = thread_.stack_pointer();
    frames_[0] = thread_.registers.instruction;
    unwind::Walk walk{1, WalkEnd::kUnsupportedCpu};
    while (thread_.is_supported) {
        walk = walk_natively(space);
        if (walk.end != WalkEnd::kTooManyFrames || frames_.size() == kMaxFrames) break;
        frames_.resize(std::min(frames_.size() * 8, kMaxFrames));
    }
    fell_short_ &= walk.end != WalkEnd::kRoot;
    // If the copy was not too small, the walk must have followed a bad pointer to unmapped memory.
    if (lacks_memory(walk.end) && !fell_short_) walk.end = WalkEnd::kBadUnwindInfo;
    tracking::RawStack stack{.user = std::span(frames_).first(walk.frame_count), .end = walk.end};
    mixed_.reset();
    if (attached_ != nullptr && !fell_short_) add_runtime_frames(stack);
    return stack;
}

}  // namespace sonde::sampling
