#include "profile/heap_period.hpp"

namespace sonde::profile {
namespace {

/// The part of a heap's curve in a period, starting with its size when that begins.
std::vector<HeapSize> sizes_within(const Process& process, Nanoseconds from, Nanoseconds until) {
    std::vector<HeapSize> sizes;
    if (process.end && *process.end < from) return sizes;
    for (HeapSize size : process.heap_sizes) {
        if (size.time >= until) break;
        if (size.time <= from) sizes.clear();
        sizes.push_back({std::max(size.time, from), size.bytes});
    }
    return sizes;
}

HeapSize highest_of(std::span<const HeapSize> sizes) {
    return sizes.empty() ? HeapSize{} : std::ranges::max(sizes, {}, &HeapSize::bytes);
}

}  // namespace

bool has_times_of_frees(const Profile& profile) {
    return HeapColumns(profile).any() &&
           std::ranges::all_of(profile.threads, [](const Thread& thread) {
               return thread.samples.frees.size() == thread.samples.freed_at.size();
           });
}

Blocks live_at(const HeapColumns& heap, const Samples& samples, size_t row, Nanoseconds time) {
    Blocks live{time};
    if (samples.time[row] > time) return live;
    HeapValues values = heap.at(samples, row);
    live.bytes = values[raw(HeapMetric::kLiveBytes)];
    live.objects = values[raw(HeapMetric::kLiveObjects)];
    for (const Blocks& freed : samples.frees_at(row)) {
        if (freed.time <= time) continue;
        live.bytes = bounded(live.bytes + freed.bytes);
        live.objects = bounded(live.objects + freed.objects);
    }
    return live;
}

void restrict_heap(Profile& profile, Nanoseconds from, Nanoseconds until) {
    using enum HeapMetric;
    HeapColumns heap(profile);
    // Nothing where it is the peak of the whole recording, of which the rows have exact values.
    std::vector<std::optional<Nanoseconds>> peaks;
    for (Process& process : profile.processes) {
        int64_t highest = highest_of(process.heap_sizes).bytes;
        process.heap_sizes = sizes_within(process, from, until);
        HeapSize peak = highest_of(process.heap_sizes);
        bool is_highest = highest != 0 && peak.bytes == highest;
        peaks.push_back(is_highest ? std::nullopt : std::optional(std::max(peak.time, from)));
    }
    for (Thread& thread : profile.threads) {
        std::optional<Nanoseconds> end = profile.processes[thread.process].end;
        Samples& samples = thread.samples;
        for (size_t row = 0; row < samples.frees.size(); row++) {
            HeapValues values = heap.at(samples, row);
            if (std::optional<Nanoseconds> peak = peaks[thread.process])
                values[raw(kPeakBytes)] = live_at(heap, samples, row, *peak).bytes;
            Blocks live = live_at(heap, samples, row, until - 1);
            values[raw(kLiveBytes)] = live.bytes;
            values[raw(kLiveObjects)] = live.objects;
            if (samples.time[row] < from) values[raw(kAllocBytes)] = values[raw(kAllocObjects)] = 0;
            bool is_outside = samples.time[row] >= until || (end && *end < from);
            heap.set(samples, row, is_outside ? HeapValues{} : values);
            std::erase_if(samples.frees[row], [&](const Blocks& freed) {
                return is_outside || freed.time < from || freed.time >= until;
            });
            samples.freed_at[row] = std::min(samples.freed_at[row], until);
        }
    }
}

int64_t highest_sum_of_heaps(const Profile& profile) {
    // The time, a number that keeps changes of one time in their order, and the growth.
    std::vector<std::tuple<Nanoseconds, size_t, int64_t>> changes;
    for (const Process& process : profile.processes) {
        HeapSize last;
        auto move_to = [&](HeapSize size) {
            changes.emplace_back(size.time, changes.size(), size.bytes - last.bytes);
            last = size;
        };
        std::ranges::for_each(process.heap_sizes, move_to);
        if (process.end) move_to({std::max(*process.end, last.time), 0});
    }
    std::ranges::sort(changes);
    int64_t sum = 0;
    int64_t highest = 0;
    for (auto [time, order, growth] : changes) {
        sum = bounded(sum + growth);
        highest = std::max(highest, sum);
    }
    return highest;
}

}  // namespace sonde::profile
