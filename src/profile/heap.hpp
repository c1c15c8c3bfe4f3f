#pragma once

#include "profile/profile.hpp"

/// Profiles of the heap. A row of their samples is a group of blocks with one stack, at the time of
/// its first. A row that has CPU time has no blocks.
namespace sonde::profile {

enum class HeapMetric : uint8_t {
    kLiveBytes,
    kLiveObjects,
    kPeakBytes,
    kAllocBytes,
    kAllocObjects
};
constexpr std::array<std::string_view, 5> kHeapMetricNames{
    "live-bytes", "live-objects", "peak-bytes", "alloc-bytes", "alloc-objects"};
/// By HeapMetric.
using HeapValues = std::array<int64_t, kHeapMetricNames.size()>;

Metric metric_for(HeapMetric which);
bool is_heap_metric(const Metric& metric);

/// Reads the heap's metrics, whichever of them a profile has and in whatever order.
class HeapColumns {
public:
    explicit HeapColumns(const Profile& profile);

    bool any() const;
    /// The metric's index in the profile, or kNone.
    Index column(HeapMetric which) const { return columns_[raw(which)]; }
    bool has(HeapMetric which) const { return column(which) != kNone; }
    /// All 0 for a row that is not of the heap.
    HeapValues at(const Samples& samples, size_t row) const;
    void set(Samples& samples, size_t row, const HeapValues& values) const;
    /// A group from before the recording has no values once it is freed, but it still had blocks.
    bool has_blocks(const Samples& samples, size_t row) const {
        return at(samples, row) != HeapValues{} || !samples.frees_at(row).empty();
    }

private:
    std::array<Index, kHeapMetricNames.size()> columns_{};
};

/// About how many samples the value of `metric` in a row rests on, which is at least 1.
double samples_behind(const Profile& profile, const Samples& samples, size_t row, Index metric);

/// Ends the heap's stacks at the function that called the allocator, as far as names tell.
void trim_allocator_frames(Profile& profile);

}  // namespace sonde::profile
