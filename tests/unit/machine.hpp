#pragma once

#include <algorithm>
#include <cerrno>

#include "sonde/perf/fake_kernel.hpp"

namespace sonde::test {

using perf::RecordBytes;

/// The fake kernel, with the oddities that the engines must cope with.
class Machine final : public perf::FakeKernel {
public:
    /// The CPUs below this have a cycle counter, which runs at `cycles_per_microsecond`.
    int cpus_with_counters = 0;
    uint64_t cycles_per_microsecond = 2000;
    bool is_old = false;

    Event& find(int cpu, bool changes) {
        return *std::ranges::find_if(events, [&](const Event& event) {
            return event.is_open && event.target.cpu == cpu && event.attributes.mmap2 == changes;
        });
    }

    int open(const perf_event_attr& attributes, int pid, int cpu, int group,
             unsigned long flags) override {
        if (is_old && (attributes.build_id || attributes.inherit_thread ||
                       (attributes.read_format & PERF_FORMAT_LOST) != 0))
            return -EINVAL;
        // As before Linux 6.12.
        if (attributes.inherit && (attributes.sample_type & PERF_SAMPLE_READ) != 0) return -EINVAL;
        has_counters = std::max(cpu, 0) < cpus_with_counters;
        int descriptor = FakeKernel::open(attributes, pid, cpu, group, flags);
        if (descriptor >= 0 && cpu < 0)
            events.back().reading = {cycles_per_microsecond, 1000, 1000};
        return descriptor;
    }
};

}  // namespace sonde::test
