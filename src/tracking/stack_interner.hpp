#pragma once

#include "base/interned.hpp"
#include "journal/events.hpp"

namespace sonde::tracking {

/// Numbers the stacks of one segment, and announces each new frame and stack as an event.
class StackInterner {
public:
    /// `frames` is root first, and not empty.
    Index intern(std::span<const journal::FrameEvent> frames, journal::EventSink& sink);
    /// The rows held, which is what the memory used depends on.
    size_t size() const { return size_t{frames_.size()} + stacks_.size(); }

private:
    Interned<journal::FrameEvent> frames_;
    Interned<journal::StackEvent> stacks_;
    /// The previous stack, root first. The next one mostly differs only near the leaf.
    std::vector<std::pair<journal::FrameEvent, Index>> previous_;
};

}  // namespace sonde::tracking
