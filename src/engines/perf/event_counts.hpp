#pragma once

#include "sonde/perf/record.hpp"
#include "tracking/tracker.hpp"

namespace sonde::engines {

/// Weighs the samples of an inherited event by its count, which each of them carries. At a
/// frequency, a sample's period is only what the kernel has planned, and a burst upsets that plan.
class EventCounts {
public:
    static constexpr uint64_t kSampleFields = PERF_SAMPLE_READ | PERF_SAMPLE_STREAM_ID;

    /// The events since the last sample of the same thread on the same CPU.
    uint64_t take(const perf::Sample& sample, tracking::Tracker& tracker) {
        if (copies_.size() >= next_pruning_) prune(tracker);
        Copy& copy = copies_[sample.stream_id];
        uint64_t count = std::max(sample.readings[0].raw_count, copy.count);
        return count - std::exchange(copy, {sample.pid, sample.tid, count}).count;
    }

private:
    /// One thread's copy of the event on one CPU.
    struct Copy {
        uint32_t pid = 0;
        uint32_t tid = 0;
        uint64_t count = 0;
    };

    void prune(tracking::Tracker& tracker) {
        boost::unordered::erase_if(copies_, [&](const auto& entry) {
            const tracking::Tracker::Process* process = tracker.find(entry.second.pid);
            return process == nullptr || !process->threads.contains(entry.second.tid);
        });
        next_pruning_ = 2 * copies_.size() + 1;
    }

    HashMap<uint64_t, Copy> copies_;
    size_t next_pruning_ = 1;
};

}  // namespace sonde::engines
