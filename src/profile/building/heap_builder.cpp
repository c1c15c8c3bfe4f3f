#include "profile/building/heap_builder.hpp"

#include <algorithm>

namespace sonde::profile {
namespace {

using enum HeapMetric;

/// `rows` are in time order.
void merge_into(Samples& samples, std::span<const HeapRow> rows) {
    Samples timed = std::exchange(samples, {});
    Samples one{.time{0}, .stack{0}, .counts{0}, .freed_at{0}};
    one.values.assign(timed.values.size(), {0});
    if (!timed.cpus.empty()) one.cpus = {0};
    size_t next = 0;
    for (const HeapRow& row : rows) {
        for (; next < timed.time.size() && timed.time[next] <= row.time; next++)
            samples.append(timed, next);
        one.time[0] = row.time;
        one.stack[0] = row.stack;
        one.set_labels(0, row.labels);
        one.freed_at[0] = row.freed_at;
        one.frees.clear();
        if (row.frees) one.frees.push_back(*row.frees);
        for (size_t i = 0; i < row.values.size(); i++) one.values[i][0] = row.values[i];
        samples.append(one, 0);
    }
    for (; next < timed.time.size(); next++) samples.append(timed, next);
}

}  // namespace

void add_heap_rows(Profile& profile, std::vector<HeapRow> rows) {
    for (size_t i = kHeapMetricNames.size(); i-- > 0;)
        profile.metrics.insert(profile.metrics.begin(), metric_for(static_cast<HeapMetric>(i)));
    for (auto* threads : {&profile.threads, &profile.cpu_tracks}) {
        for (Thread& thread : *threads) {
            auto& values = thread.samples.values;
            values.insert(values.begin(), kHeapMetricNames.size(),
                          std::vector<int64_t>(thread.samples.time.size()));
        }
    }
    std::ranges::sort(rows, {}, [](const HeapRow& row) {
        return std::tie(row.thread, row.time, row.stack, row.labels);
    });
    for (auto first = rows.begin(); first != rows.end();) {
        auto last =
            std::ranges::upper_bound(first, rows.end(), first->thread, {}, &HeapRow::thread);
        merge_into(profile.threads[first->thread].samples, {first, last});
        first = last;
    }
}

void HeapBuilder::add(const journal::HeapEvent& event) {
    Index index = heap_of_process_[event.process] = heap_ids_.intern(event.heap);
    heaps_.resize(heap_ids_.size());
    heaps_[index].peaks_at_statement.push_back(heaps_[index].peaks);
}

void HeapBuilder::set(Index row, journal::Holding live) {
    const Heap& heap = heaps_[stamps_[row].heap];
    stamps_[row].peaks = heap.peaks;
    stamps_[row].statements = heap.peaks_at_statement.size();
    HeapValues& values = rows_[row].values;
    values[raw(kLiveBytes)] = bounded(live.bytes);
    values[raw(kLiveObjects)] = bounded(live.objects);
    values[raw(kPeakBytes)] = bounded(live.peak_bytes);
}

void HeapBuilder::add(const journal::AllocationEvent& event, Index process) {
    auto heap = heap_of_process_.find(process);
    if (heap == heap_of_process_.end()) return;
    auto [entry, added] = heaps_[heap->second].groups.try_emplace(event.group, next_index(rows_));
    if (added) {
        HeapRow& row =
            rows_.emplace_back(HeapRow{event.thread, event.time, event.stack, event.labels});
        row.values[raw(kAllocBytes)] = bounded(event.bytes);
        row.values[raw(kAllocObjects)] = bounded(event.objects);
        row.frees.emplace();
        stamps_.push_back({heap->second});
    }
    set(entry->second, event.live);
}

void HeapBuilder::add(const journal::FreeEvent& event) {
    auto heap = heap_of_process_.find(event.process);
    if (heap == heap_of_process_.end()) return;
    auto& groups = heaps_[heap->second].groups;
    auto group = groups.find(event.group);
    if (group == groups.end()) return;
    HeapRow& row = rows_[group->second];
    row.freed_at = event.time;
    Blocks freed{event.time, bounded(row.values[raw(kLiveBytes)] - bounded(event.live.bytes)),
                 bounded(row.values[raw(kLiveObjects)] - bounded(event.live.objects))};
    if (row.frees && (freed.bytes != 0 || freed.objects != 0)) row.frees->push_back(freed);
    set(group->second, event.live);
    if (event.live.objects == 0) groups.erase(group);
}

void HeapBuilder::add(const journal::PeakEvent& event) {
    if (auto heap = heap_of_process_.find(event.process); heap != heap_of_process_.end())
        heaps_[heap->second].peaks++;
}

std::vector<HeapRow> HeapBuilder::finish() {
    for (size_t row = 0; row < rows_.size(); row++) {
        HeapValues& values = rows_[row].values;
        const Stamp& stamp = stamps_[row];
        const Heap& heap = heaps_[stamp.heap];
        // A group that a later statement left out was gone by then.
        bool is_gone = stamp.statements < heap.peaks_at_statement.size();
        bool was_gone_at_peak = is_gone && heap.peaks_at_statement[stamp.statements] < heap.peaks;
        if (stamp.peaks != heap.peaks)
            values[raw(kPeakBytes)] = was_gone_at_peak ? 0 : values[raw(kLiveBytes)];
        if (is_gone) values[raw(kLiveBytes)] = values[raw(kLiveObjects)] = 0;
    }
    std::erase_if(rows_, [](const HeapRow& row) {
        return row.values == HeapValues{} && (!row.frees || row.frees->empty());
    });
    return std::move(rows_);
}

}  // namespace sonde::profile
