#include "formats/firefox/heap.hpp"

#include <algorithm>

namespace sonde::formats::firefox {
namespace {

using namespace profile;

constexpr std::string_view kDisplay =
    R"({"graphType":"line-accumulated","unit":"bytes","color":"orange","label":"Live memory",)"
    R"("markerSchemaLocation":null,"sortWeight":20,"tooltipRows":[{"type":"value",)"
    R"("source":"accumulated","format":{"unit":"bytes"},"label":"live at this time"}]})";

double milliseconds(Nanoseconds time) { return static_cast<double>(time) / kMillisecond; }

/// The front end pairs an allocation with the free that has the same address.
struct Change {
    Nanoseconds time;
    int64_t bytes;
    size_t row;
    int64_t address;
};

/// A group is two blocks to it: what is still live, and all the rest.
std::vector<Change> changes_of(const HeapColumns& heap, const Samples& samples,
                               std::span<const size_t> rows) {
    std::vector<Change> changes;
    for (size_t row : rows) {
        HeapValues values = heap.at(samples, row);
        int64_t live = values[raw(HeapMetric::kLiveBytes)];
        int64_t freed = values[raw(HeapMetric::kAllocBytes)] - live;
        Nanoseconds time = samples.time[row];
        auto address = static_cast<int64_t>(2 * row + 1);
        if (live > 0) changes.push_back({time, live, row, address});
        if (freed <= 0) continue;
        changes.push_back({time, freed, row, address + 1});
        changes.push_back({std::max(time, samples.freed_at.empty() ? 0 : samples.freed_at[row]),
                           -freed, row, address + 1});
    }
    std::ranges::sort(changes, {}, [](const Change& change) {
        return std::tuple(change.time, change.address, -change.bytes);
    });
    return changes;
}

/// Each has three numbers: its time, its bytes and its objects.
void write_frees(std::span<const Blocks> frees, JsonWriter& json) {
    json.array(frees.size(), [&](size_t i) {
        json.number(milliseconds(frees[i].time));
        json.integer(frees[i].bytes);
        json.integer(frees[i].objects);
    });
}

}  // namespace

void write_allocations(const Profile& profile, const Thread& thread, JsonWriter& json) {
    const Samples& samples = thread.samples;
    HeapColumns heap(profile);
    std::vector<size_t> rows;
    for (size_t row = 0; row < samples.time.size() && heap.any(); row++) {
        if (heap.has_blocks(samples, row)) rows.push_back(row);
    }
    if (rows.empty()) return;
    auto write_stack = [&](size_t row) {
        Index stack = samples.stack[row];
        json.optional(stack != kNone ? std::optional<int64_t>(stack) : std::nullopt);
    };

    std::vector<Change> changes = changes_of(heap, samples, rows);
    json.key("nativeAllocations").object([&] {
        size_t length = changes.size();
        json.key("length").integer(static_cast<int64_t>(length));
        json.key("weightType").text("bytes");
        json.key("time").array(length,
                               [&](size_t i) { json.number(milliseconds(changes[i].time)); });
        json.key("weight").array(length, [&](size_t i) { json.integer(changes[i].bytes); });
        json.key("stack").array(length, [&](size_t i) { write_stack(changes[i].row); });
        json.key("memoryAddress").array(length, [&](size_t i) {
            json.integer(changes[i].address);
        });
        json.key("threadId").array(length, [&](size_t) { json.integer(thread.tid); });
    });
    json.key("sondeHeap").object([&] {
        auto column = [&](std::string_view name, auto value_of) {
            json.key(name).array(rows.size(), [&](size_t i) { json.number(value_of(rows[i])); });
        };
        json.key("length").integer(static_cast<int64_t>(rows.size()));
        json.key("stack").array(rows.size(), [&](size_t i) { write_stack(rows[i]); });
        column("time", [&](size_t row) { return milliseconds(samples.time[row]); });
        column("labels", [&](size_t row) { return samples.labels_at(row); });
        if (!samples.freed_at.empty())
            column("freedAt", [&](size_t row) { return milliseconds(samples.freed_at[row]); });
        if (!samples.frees.empty())
            json.key("frees").array(rows.size(),
                                    [&](size_t i) { write_frees(samples.frees[rows[i]], json); });
        for (size_t i = 0; i < kHeapMetricNames.size(); i++)
            column(kHeapMetricNames[i],
                   [&](size_t row) { return static_cast<double>(heap.at(samples, row)[i]); });
    });
}

void write_memory_track(const Process& process, std::string_view pid, size_t thread_index,
                        JsonWriter& json) {
    const std::vector<HeapSize>& sizes = process.heap_sizes;
    json.key("name").text("malloc");
    json.key("category").text("Memory");
    json.key("description").text("Live bytes of the heap");
    json.key("pid").text(pid);
    json.key("mainThreadIndex").integer(static_cast<int64_t>(thread_index));
    json.key("display").literal(kDisplay);
    json.key("samples").object([&] {
        // The front end takes the first count for 0, so that point comes twice.
        size_t length = sizes.size() + 1;
        json.key("length").integer(static_cast<int64_t>(length));
        json.key("time").array(
            length, [&](size_t i) { json.number(milliseconds(sizes[i == 0 ? 0 : i - 1].time)); });
        json.key("count").array(length, [&](size_t i) {
            json.integer(i == 0 ? 0 : sizes[i - 1].bytes - (i == 1 ? 0 : sizes[i - 2].bytes));
        });
    });
}

}  // namespace sonde::formats::firefox
