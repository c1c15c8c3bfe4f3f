#pragma once

#include "base/error.hpp"
#include "os/filter.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::engines {

/// Fails where a seccomp filter would kill us for calling perf_event_open. It may fork, so it is
/// not for libsonde.
inline Result<> check_perf_survivable() {
    if (survives_filter([] { return perf::Kernel::system().open({}, 0, -1, -1, ~0UL) < 0; }))
        return {};
    return fail(
        "a seccomp filter kills whoever calls perf_event_open. Allow that system call in the "
        "filter");
}

}  // namespace sonde::engines
