#include "profile/heap.hpp"

#include <algorithm>

#include "base/poisson.hpp"

namespace sonde::profile {
namespace {

bool is_allocator(std::string_view name, std::string_view library) {
    constexpr std::array<std::string_view, 14> kNames{
        "malloc",        "calloc",         "realloc", "reallocarray", "memalign",
        "aligned_alloc", "posix_memalign", "valloc",  "pvalloc",      "mallocx",
        "rallocx",       "strdup",         "strndup", "newImpl"};
    if (library.starts_with("libjemalloc") || library.starts_with("jemalloc.")) return true;
    for (std::string_view prefix : {"__wrap_", "je_", "_rjem_", "sonde::allocation::entry_"}) {
        if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    return name.starts_with("operator new") || name.starts_with("_Znw") ||
           name.starts_with("_Zna") ||
           std::ranges::count(kNames, name.substr(0, name.find_first_of("(< "))) != 0;
}

}  // namespace

Metric metric_for(HeapMetric which) {
    bool counts_objects = which == HeapMetric::kLiveObjects || which == HeapMetric::kAllocObjects;
    return {std::string(kHeapMetricNames[raw(which)]), 1,
            counts_objects ? Metric::Unit::kCount : Metric::Unit::kBytes};
}

bool is_heap_metric(const Metric& metric) {
    return std::ranges::count(kHeapMetricNames, metric.name) != 0;
}

HeapColumns::HeapColumns(const Profile& profile) {
    for (size_t i = 0; i < columns_.size(); i++)
        columns_[i] = profile.metric_named(kHeapMetricNames[i]);
}

bool HeapColumns::any() const {
    return std::ranges::any_of(columns_, [](Index column) { return column != kNone; });
}

HeapValues HeapColumns::at(const Samples& samples, size_t row) const {
    HeapValues values{};
    for (size_t i = 0; i < values.size(); i++)
        values[i] = columns_[i] != kNone ? samples.values[columns_[i]][row] : 0;
    return values;
}

void HeapColumns::set(Samples& samples, size_t row, const HeapValues& values) const {
    for (size_t i = 0; i < values.size(); i++) {
        if (columns_[i] != kNone) samples.values[columns_[i]][row] = values[i];
    }
}

double samples_behind(const Profile& profile, const Samples& samples, size_t row, Index metric) {
    using enum HeapMetric;
    const Metric& measured = profile.metrics[metric];
    if (!is_heap_metric(measured))
        return static_cast<double>(std::max<uint64_t>(samples.count_at(row), 1));
    HeapColumns heap(profile);
    HeapValues values = heap.at(samples, row);
    bool is_live = metric == heap.column(kLiveBytes) || metric == heap.column(kLiveObjects) ||
                   values[raw(kAllocObjects)] == 0;
    auto bytes = static_cast<double>(values[raw(is_live ? kLiveBytes : kAllocBytes)]);
    auto objects = static_cast<double>(values[raw(is_live ? kLiveObjects : kAllocObjects)]);
    if (bytes == 0 || objects == 0) return 1;
    // As if all its blocks had the mean size.
    auto interval = static_cast<double>(std::max<uint64_t>(profile.recording.heap_interval, 1));
    double count = objects * poisson::chance_within(bytes / objects / interval);
    if (measured.unit == Metric::Unit::kBytes)
        count *= static_cast<double>(samples.values[metric][row]) / bytes;
    return std::max(count, 1.0);
}

void trim_allocator_frames(Profile& profile) {
    HeapColumns heap(profile);
    if (!heap.any()) return;
    std::vector<bool> allocates(profile.functions.size());
    for (Index function = 0; function < profile.functions.size(); function++)
        allocates[function] =
            is_allocator(profile.function_name(function), profile.library_name(function));
    // The outermost counts, so whatever the allocator calls goes with it. A root always stays.
    std::vector<Index> trimmed;
    for (const Stack& stack : profile.stacks) {
        bool goes = stack.parent != kNone && (trimmed[stack.parent] != stack.parent ||
                                              allocates[profile.frames[stack.frame].function]);
        trimmed.push_back(goes ? trimmed[stack.parent] : next_index(trimmed));
    }
    for (Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.stack.size(); row++) {
            Index& stack = thread.samples.stack[row];
            if (stack != kNone && heap.has_blocks(thread.samples, row)) stack = trimmed[stack];
        }
    }
}

}  // namespace sonde::profile
