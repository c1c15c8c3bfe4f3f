#include "trace/stack_interner.hpp"

namespace sonde::trace {

size_t hash_value(const FrameEvent& frame) { return hash_of(frame.module, frame.value); }
size_t hash_value(const StackEvent& stack) {
    return hash_of(uint64_t{stack.parent} << 32 | stack.frame);
}

Index StackInterner::intern(std::span<const FrameEvent> frames, EventSink& sink) {
    size_t shared = 0;
    while (shared < frames.size() && shared < previous_.size() &&
           previous_[shared].first == frames[shared]) {
        shared++;
    }
    previous_.resize(shared);
    auto announced = [&](auto& table, const auto& event) {
        Index known = table.size();
        Index index = table.intern(event);
        if (index == known) sink.write(event);
        return index;
    };
    for (const FrameEvent& frame : frames.subspan(shared)) {
        StackEvent stack{previous_.empty() ? kNone : previous_.back().second,
                         announced(frames_, frame)};
        previous_.emplace_back(frame, announced(stacks_, stack));
    }
    return previous_.back().second;
}

}  // namespace sonde::trace
