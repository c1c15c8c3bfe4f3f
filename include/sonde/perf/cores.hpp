#pragma once

#include "sonde/perf/builder.hpp"

/// CPUs with several kinds of core. Each kind has a PMU of its own, and a kernel event counts on
/// one PMU only. Counter, Group and Sampler see to that themselves; this is for users of Event.
namespace sonde::perf {

struct CoreKind {
    /// Its name in sysfs, such as "cpu_atom".
    std::string pmu;
    uint32_t type = 0;
    /// Those that are online.
    std::vector<int> cpus;

    bool has_cpu(int cpu) const;
    /// Whether the event names this kind, as "cpu_atom/cycles/" does.
    bool is_named_by(const Builder& event) const noexcept;
    /// A hardware, cache or raw event as this kind's PMU counts it. Any other stays as it is.
    perf_event_attr own_version_of(perf_event_attr attributes) const noexcept;
};

/// Empty unless there are at least two.
std::vector<CoreKind> core_kinds(Kernel& kernel = Kernel::system());

/// The one of `kinds` that a member of the group names, or null.
const CoreKind* kind_named_in(std::span<const Builder> group, std::span<const CoreKind> kinds);

}  // namespace sonde::perf
