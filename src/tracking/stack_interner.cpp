#include "tracking/stack_interner.hpp"

namespace sonde::tracking {

Index StackInterner::intern(std::span<const journal::FrameEvent> frames, journal::EventSink& sink) {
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
    for (const journal::FrameEvent& frame : frames.subspan(shared)) {
        journal::StackEvent stack{previous_.empty() ? kNone : previous_.back().second,
                                  announced(frames_, frame)};
        previous_.emplace_back(frame, announced(stacks_, stack));
    }
    return previous_.back().second;
}

}  // namespace sonde::tracking
