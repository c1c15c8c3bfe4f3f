#pragma once

#include "in_process/walking/exchange.hpp"
#include "tracking/tracker.hpp"

namespace sonde::in_process {

/// The worker's side of holds: it reads a runtime's frames while their thread holds still.
class HeldReader {
public:
    virtual ~HeldReader() = default;

    /// Whether the process has a runtime that has started, or may be about to.
    virtual bool has_runtime(const tracking::AddressSpace& space) = 0;
    /// Adds the runtime's frames to a sample's `stack`, until the next call, and ends its hold.
    /// Returns the tid to record it under.
    virtual uint32_t add_frames(Exchange& exchange, const Walked& walked, tracking::Moment moment,
                                tracking::RawStack& stack) = 0;
};

/// `pid` is the one under which the tracker knows this process.
using MakeHeldReader = std::unique_ptr<HeldReader> (*)(tracking::Tracker& tracker, uint32_t pid);
/// Only the preloaded libraries know any runtime, so it is null in the others.
inline constinit MakeHeldReader make_held_reader = nullptr;

}  // namespace sonde::in_process
