#include "formats/firefox/heap_reader.hpp"

#include "formats/firefox/numbers.hpp"
#include "profile/merge.hpp"

namespace sonde::formats::firefox {
namespace {

using namespace profile;

std::vector<HeapSize> read_heap_sizes(const Json& table) {
    std::vector<HeapSize> sizes;
    HeapSize size;
    for (size_t i = 1; i < table["count"].size(); i++) {
        size = {std::max(size.time, nanoseconds(table["time"].number_at(i))),
                std::clamp<int64_t>(size.bytes + whole(table["count"].number_at(i).value_or(0)), 0,
                                    kMaxAmount)};
        sizes.push_back(size);
    }
    return sizes;
}

}  // namespace

std::vector<Blocks> read_frees(const Json& numbers) {
    auto amount = [&](size_t i) { return bounded(whole(numbers.number_at(i).value_or(0))); };
    std::vector<Blocks> frees;
    for (size_t i = 0; i + 2 < numbers.size(); i += 3)
        frees.push_back({nanoseconds(numbers.number_at(i)), amount(i + 1), amount(i + 2)});
    return frees;
}

void add_heap(const Json& root, std::vector<HeapRow> rows,
              const HashMap<std::string, Index>& processes, Profile& profile) {
    const Json& extension = root["meta"]["sonde"];
    profile.recording.heap_interval = static_cast<uint64_t>(
        std::max<int64_t>(whole(extension["heapInterval"].number().value_or(0)), 0));
    // The samples then only repeat one metric of the rows.
    if (is_heap_metric(profile.metrics[0])) drop_samples(profile);
    add_heap_rows(profile, std::move(rows));
    std::vector<Metric> present;
    for (size_t i = 0; i < profile.metrics.size(); i++) {
        if (extension["heapMetrics"].number_at(i) != 0) present.push_back(profile.metrics[i]);
    }
    if (!present.empty() && profile.metrics.size() > present.size()) keep_metrics(profile, present);
    for (size_t i = 0; i < root["counters"].size(); i++) {
        const Json& counter = root["counters"].at(i);
        if (auto process = processes.find(std::string(counter["pid"].text()));
            process != processes.end())
            profile.processes[process->second].heap_sizes = read_heap_sizes(counter["samples"]);
    }
}

}  // namespace sonde::formats::firefox
