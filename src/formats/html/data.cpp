#include "formats/html/data.hpp"

#include <algorithm>

#include "formats/html/chains.hpp"
#include "formats/html/code.hpp"
#include "formats/html/columns.hpp"
#include "journal/labels.hpp"
#include "profile/heap_period.hpp"
#include "profile/views.hpp"

namespace sonde::formats::html {
namespace {

using namespace profile;

/// In the order of Category. The profile's languages follow.
constexpr std::array<std::string_view, raw(Category::kScript)> kCategories{
    "other", "native", "kernel", "jit", "waiting"};

int64_t microseconds(Nanoseconds time) { return time / 1000; }

class DataWriter {
public:
    DataWriter(const Profile& profile, Output& output)
        : profile_(profile),
          json_(output),
          chains_(profile),
          has_frees_(has_times_of_frees(profile)) {
        label_sets_.intern(0);
    }

    Result<> write(const ViewerOptions& options) {
        json_.object([&] {
            json_.key("link").text(options.link);
            json_.key("metric").integer(options.metric);
            json_.key("hasTimesOfFrees").literal(has_frees_ ? "true" : "false");
            json_.key("ticksInMicrosecond").integer(has_frees_ ? 1000 : 1);
            write_recording();
            json_.key("chains").object([&] {
                size_t size = chains_.depths.size();
                column("depth", size, [&](size_t i) { return chains_.depths[i]; });
                column("length", size, [&](size_t i) { return chains_.lengths[i]; });
            });
            std::vector<Index> functions = write_code(profile_, chains_.frames, json_);
            write_threads();
            write_processes();
            write_label_sets();
            if (options.write_more) options.write_more(json_, functions);
        });
        return json_.finish();
    }

private:
    void column(std::string_view key, size_t size, const std::function<int64_t(size_t)>& value_at) {
        write_column(json_.key(key), size, value_at);
    }

    /// Microseconds take less room, but a block can come and go within the microsecond of a peak.
    int64_t ticks(Nanoseconds time) const { return has_frees_ ? time : microseconds(time); }

    void write_texts(std::string_view key, std::span<const std::string> texts) {
        json_.key(key).array(texts.size(), [&](size_t i) { json_.text(texts[i]); });
    }

    void write_recording() {
        SampleCounts counts = count_samples(profile_);
        json_.key("title").text(title_of(profile_));
        write_texts("filters", profile_.filters);
        json_.key("samples").integer(static_cast<int64_t>(counts.all));
        json_.key("lost").number(counts.lost);
        json_.key("cut").integer(static_cast<int64_t>(counts.cut));
        Nanoseconds end = profile_.recording.duration;
        for (const Thread& thread : profile_.threads) {
            if (!thread.samples.time.empty()) end = std::max(end, thread.samples.time.back());
        }
        json_.key("duration").integer(has_times(profile_) ? microseconds(end) + 1 : 0);
        std::vector<std::string> categories(kCategories.begin(), kCategories.end());
        categories.insert(categories.end(), profile_.languages.begin(), profile_.languages.end());
        write_texts("categories", categories);
        json_.key("metrics").array(profile_.metrics.size(), [&](size_t i) {
            json_.object([&] {
                json_.key("name").text(profile_.metrics[i].name);
                json_.key("unit").text(Metric::kUnitNames[raw(profile_.metrics[i].unit)]);
                write_texts("summary", summarize(profile_, static_cast<Index>(i)));
            });
        });
    }

    void write_threads() {
        std::vector<const Thread*> threads;
        for (const Thread& thread : profile_.threads) {
            if (!thread.samples.time.empty() || !thread.markers.empty()) threads.push_back(&thread);
        }
        json_.key("threads").array(threads.size(), [&](size_t i) {
            const Thread& thread = *threads[i];
            json_.object([&] {
                json_.key("title").text(printable(title_of(thread)));
                json_.key("process").integer(processes_.intern(thread.process));
                write_samples(thread.samples);
                json_.key("frees").object([&] { write_frees(thread.samples); });
                json_.key("markers").array(thread.markers.size(),
                                           [&](size_t k) { write_marker(thread.markers[k]); });
            });
        });
    }

    void write_samples(const Samples& samples) {
        size_t size = samples.time.size();
        column("time", size, [&](size_t i) { return ticks(samples.time[i]); });
        column("stack", size, [&](size_t i) {
            Index stack = samples.stack[i];
            return stack == kNone ? Chains::kEmpty : chains_.chain_of_stack[stack];
        });
        column("labels", samples.labels.empty() ? 0 : size,
               [&](size_t i) { return label_sets_.intern(samples.labels_at(i)); });
        json_.key("values").array(samples.values.size(), [&](size_t metric) {
            write_column(json_, size, [&](size_t i) { return samples.values[metric][i]; });
        });
    }

    void write_frees(const Samples& samples) {
        std::vector<std::pair<size_t, Blocks>> frees;
        for (size_t row = 0; row < samples.frees.size(); row++) {
            for (const Blocks& freed : samples.frees[row]) frees.emplace_back(row, freed);
        }
        column("row", frees.size(), [&](size_t i) { return static_cast<int64_t>(frees[i].first); });
        column("time", frees.size(), [&](size_t i) { return ticks(frees[i].second.time); });
        column("bytes", frees.size(), [&](size_t i) { return frees[i].second.bytes; });
        column("objects", frees.size(), [&](size_t i) { return frees[i].second.objects; });
    }

    void write_marker(const Marker& marker) {
        json_.array(1, [&](size_t) {
            json_.integer(microseconds(marker.start));
            json_.optional(marker.end ? std::optional(microseconds(*marker.end)) : std::nullopt);
            json_.text(profile_.strings[marker.name]);
            json_.text(profile_.strings[marker.text]);
            json_.integer(label_sets_.intern(marker.labels));
        });
    }

    void write_processes() {
        json_.key("processes").array(processes_.size(), [&](size_t i) {
            const Process& process = profile_.processes[processes_[static_cast<Index>(i)]];
            const std::vector<HeapSize>& sizes = process.heap_sizes;
            json_.object([&] {
                json_.key("title").text(printable(title_of(process)));
                json_.key("end").optional(process.end ? std::optional(microseconds(*process.end))
                                                      : std::nullopt);
                column("time", sizes.size(), [&](size_t k) { return ticks(sizes[k].time); });
                column("bytes", sizes.size(), [&](size_t k) { return sizes[k].bytes; });
            });
        });
    }

    void write_label_sets() {
        json_.key("labelSets").array(label_sets_.size(), [&](size_t i) {
            auto labels =
                journal::split_labels(profile_.label_sets[label_sets_[static_cast<Index>(i)]]);
            json_.array(labels.size(), [&](size_t k) {
                json_.array(2, [&](size_t part) {
                    json_.text(printable(part == 0 ? labels[k].key : labels[k].value));
                });
            });
        });
    }

    const Profile& profile_;
    JsonWriter json_;
    Chains chains_;
    bool has_frees_;
    /// The profile's rows, in the order of the page's.
    Interned<Index> label_sets_;
    Interned<Index> processes_;
};

}  // namespace

Result<> write_data(const Profile& profile, const ViewerOptions& options, Output& output) {
    return DataWriter(profile, output).write(options);
}

}  // namespace sonde::formats::html
