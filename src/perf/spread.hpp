#pragma once

#include "sonde/perf/builder.hpp"
#include "sonde/perf/event.hpp"
#include "sonde/perf/scope.hpp"

namespace sonde::perf {

/// A group's events on one thread or CPU. The leader is first, and is disabled.
struct Opened {
    int cpu = -1;
    std::vector<Event> events;
};

/// Opens the group of `members` on each of the targets that `scope` consists of. The kernel maps
/// no ring of an inherited event unless that is bound to a CPU, which `has_rings` sees to.
Result<std::vector<Opened>> open_across(const Scope& scope, std::span<const Builder> members,
                                        bool has_rings, Kernel& kernel);

/// A thread's event on one CPU stays enabled while the thread runs on others, which would pass for
/// sharing the hardware. Nothing tells the two apart, so such a reading is not scaled.
inline Reading settled(Reading reading, const Event& event) noexcept {
    Target target = event.target();
    if (target.cpu != -1 && target.pid != -1 && !target.is_cgroup)
        reading.time_enabled = reading.time_running;
    return reading;
}

/// Makes one request of each leader. All are asked, and the first failure is returned.
Result<> control_all(std::span<Event> leaders, unsigned long request);

}  // namespace sonde::perf
