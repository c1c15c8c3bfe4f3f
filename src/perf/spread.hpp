#pragma once

#include "sonde/perf/counter.hpp"

namespace sonde::perf {

/// What an event's `time_enabled` says. A thread's event stays enabled while the thread runs on a
/// CPU that the event does not cover, which would pass for sharing the hardware.
enum class Timing : uint8_t {
    kWhole,    // the time that its target's events, taken together, should have run
    kRepeat,   // the same again, from the target's event for a further kind of core
    kPartial,  // nothing, since no event covers the other CPUs; the count is not scaled
};

/// A group's events on one thread or CPU, and one kind of core. The leader is first, and is
/// disabled.
struct Opened {
    int cpu = -1;
    Timing timing = Timing::kWhole;
    std::vector<Event> events;
};

/// Opens the group of `members` on each of the targets that `scope` consists of. The kernel maps
/// no ring of an inherited event unless that is bound to a CPU, which `has_rings` sees to.
Result<std::vector<Opened>> open_across(const Scope& scope, std::span<const Builder> members,
                                        bool has_rings, Kernel& kernel);

/// A reading that can be added to those of the scope's other events.
inline Reading settled(Reading reading, Timing timing) noexcept {
    if (timing != Timing::kWhole)
        reading.time_enabled = timing == Timing::kPartial ? reading.time_running : 0;
    return reading;
}

/// Makes one request of each leader. All are asked, and the first failure is returned.
Result<> control_all(std::span<Event> leaders, unsigned long request);

}  // namespace sonde::perf
