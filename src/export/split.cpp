#include "export/split.hpp"

#include "export/excerpt.hpp"
#include "formats/pprof/pprof.hpp"
#include "journal/labels.hpp"
#include "os/clock.hpp"
#include "os/files/file.hpp"
#include "os/process/container.hpp"
#include "profile/heap.hpp"
#include "session/series.hpp"

namespace sonde::exporter {
namespace {

using profile::Metric;
using profile::Profile;

constexpr size_t kMaxSampleLabels = 10;

/// The metrics that go to the server together.
struct Kind {
    std::string name;
    /// Their indexes in the profile.
    std::vector<Index> columns;
    /// The same, under names that the server accepts.
    std::vector<Metric> metrics;
};

std::vector<Kind> kinds_of(const Profile& profile) {
    using enum profile::HeapMetric;
    Kind memory{"memory"};
    profile::HeapColumns heap(profile);
    // Peaks are left out: the server sums over time, which would make nonsense of them.
    for (profile::HeapMetric which : {kAllocObjects, kAllocBytes, kLiveObjects, kLiveBytes}) {
        if (!heap.has(which)) continue;
        memory.columns.push_back(heap.column(which));
        memory.metrics.push_back(profile.metrics[heap.column(which)]);
    }
    std::vector<Kind> kinds;
    if (!memory.columns.empty()) kinds.push_back(std::move(memory));
    for (Index i = 0; i < profile.metrics.size(); i++) {
        Metric metric = profile.metrics[i];
        if (is_heap_metric(metric)) continue;
        metric.name = plain_name(metric.name);
        kinds.push_back({metric.name == "cpu" ? "process_cpu" : metric.name, {i}, {metric}});
    }
    return kinds;
}

std::string label_value(std::string_view text) {
    constexpr size_t kLongestEscape = 4;
    return printable(text.substr(0, kMaxLabelSize / kLongestEscape));
}

/// The labels that identify a sample's source: those of its series, and its own.
struct Owner {
    Labels series;
    Labels sample;
};

Owner owner_of(const profile::Process& process, std::string_view packed, const Labels& given) {
    Owner owner{given};
    // The kernel's threads are named like kworker/3:1.
    std::string_view whole_name = process.name;
    std::string name = label_value(take_until(whole_name, '/'));
    for (journal::Label label : journal::split_labels(packed)) {
        std::string key = label.key == "service" ? kServiceLabel : plain_name(label.key);
        if (key == kServiceLabel || key == os::kContainerLabel) {
            owner.series.try_emplace(key, label_value(label.value));
        } else if (!key.starts_with("__") && !given.contains(key) &&
                   owner.sample.size() < kMaxSampleLabels) {
            owner.sample.try_emplace(key, label_value(label.value));
        }
    }
    if (std::string& service = owner.series[kServiceLabel]; service.empty())
        service = name.empty() ? "unknown" : name;
    if (!given.contains("process")) owner.sample.try_emplace("process", name);
    for (Labels* labels : {&owner.series, &owner.sample})
        std::erase_if(*labels, [](const auto& label) { return label.second.empty(); });
    return owner;
}

/// The sums of one series, by the samples' packed labels and then by their stacks.
using Sums = std::map<std::string, std::map<Index, std::vector<int64_t>>>;

std::map<Labels, Sums> sum_up(const Profile& profile, const Kind& kind, const Labels& given) {
    std::map<Labels, Sums> all;
    HashMap<std::pair<Index, Index>, Sums::mapped_type*> places;
    for (const profile::Thread& thread : profile.threads) {
        const profile::Samples& samples = thread.samples;
        for (size_t row = 0; row < samples.stack.size(); row++) {
            if (std::ranges::all_of(kind.columns,
                                    [&](Index column) { return samples.values[column][row] == 0; }))
                continue;
            auto*& place = places[{thread.process, samples.labels_at(row)}];
            if (place == nullptr) {
                Owner owner = owner_of(profile.processes[thread.process],
                                       profile.label_sets[samples.labels_at(row)], given);
                std::string packed;
                for (const auto& [key, value] : owner.sample)
                    journal::append_label(packed, {key, value});
                place = &all[owner.series][packed];
            }
            std::vector<int64_t>& sums = (*place)[samples.stack[row]];
            sums.resize(kind.columns.size());
            for (size_t i = 0; i < sums.size(); i++)
                sums[i] += samples.values[kind.columns[i]][row];
        }
    }
    return all;
}

/// A part's metadata: engine, warnings and losses. Only a profile's first part has the counts of
/// losses, so that they add up.
profile::Recording describe_part(const profile::Recording& whole, const Series& series,
                                 bool is_first) {
    constexpr size_t kMaxWarnings = 10;
    constexpr size_t kMaxWarningSize = 400;
    profile::Recording part{.engine = whole.engine.substr(0, kMaxWarningSize),
                            .method = whole.method,
                            .wall_start = series.time,
                            .duration = series.duration,
                            .samples_kernel = whole.samples_kernel};
    if (is_first) part.losses = whole.losses;
    size_t kept = std::min(whole.warnings.size(), kMaxWarnings);
    for (const std::string& warning : std::span(whole.warnings).first(kept))
        part.warn(warning.substr(0, kMaxWarningSize));
    if (size_t rest = whole.warnings.size() - kept; rest != 0)
        part.warnings.back() = "and " + counted(rest + 1, "more warning");
    return part;
}

/// Writes the sums of one series as parts that each fit in a request.
class SeriesWriter {
public:
    SeriesWriter(const Profile& profile, const Kind& kind, Series series)
        : profile_(profile), kind_(kind), series_(std::move(series)) {}

    /// Appends to `parts`. Only a part with a single stack can have more than `size` bytes.
    Result<> write(std::span<const StackSum> sums, uint64_t size, std::vector<Part>& parts) {
        // The final stride and time can take a few more digits.
        constexpr uint64_t kMargin = 32;
        SONDE_ASSIGN(header_size_, measure_part(excerpt({}, true), series_));
        capacity_ = size - std::min(header_size_ + kMargin, size / 2);
        SONDE_TRY(divide(sums));
        Nanoseconds step = std::exchange(series_.stride, series_.stride * std::ssize(pieces_));
        for (std::span<const StackSum> piece : pieces_) {
            SONDE_ASSIGN(Part part, write_part(excerpt(piece, parts.empty()), series_));
            parts.push_back(std::move(part));
            series_.time += step;
        }
        return {};
    }

private:
    Profile excerpt(std::span<const StackSum> sums, bool is_first) const {
        Profile content = make_excerpt(profile_, kind_.metrics, sums);
        content.recording = describe_part(profile_.recording, series_, is_first);
        if (is_heap_metric(kind_.metrics[0]))
            content.recording.heap_interval = profile_.recording.heap_interval;
        return content;
    }

    /// Adds `sums` to the pieces if they fit in one part, and otherwise tries equal shares of them.
    Result<> divide(std::span<const StackSum> sums) {
        uint64_t shares = (sums.size() + kMaxPartSamples - 1) / kMaxPartSamples;
        if (shares == 1 && sums.size() > 1) {
            SONDE_ASSIGN(uint64_t size, measure_part(excerpt(sums, true), series_));
            size -= header_size_;
            // Each share repeats the names that all stacks use, so aim an eighth lower.
            if (size > capacity_)
                shares = std::min<uint64_t>((size + size / 8) / capacity_ + 1, sums.size());
        }
        if (shares == 1) {
            pieces_.push_back(sums);
            return {};
        }
        for (uint64_t i = 0; i < shares; i++) {
            size_t start = sums.size() * i / shares;
            SONDE_TRY(divide(sums.subspan(start, sums.size() * (i + 1) / shares - start)));
        }
        return {};
    }

    const Profile& profile_;
    const Kind& kind_;
    Series series_;
    /// The size of a part without samples, and how many bytes of samples fit beside that.
    uint64_t header_size_ = 0;
    uint64_t capacity_ = 0;
    std::vector<std::span<const StackSum>> pieces_;
};

Result<std::vector<Part>> split_as(const Profile& profile, const Series& whole, uint64_t size) {
    std::vector<Part> parts;
    for (const Kind& kind : kinds_of(profile)) {
        for (const auto& [labels, sums] : sum_up(profile, kind, whole.labels)) {
            Series series = whole;
            series.labels = labels;
            series.labels["__name__"] = kind.name;
            std::vector<StackSum> rows;
            for (const auto& [packed, stacks] : sums) {
                for (const auto& [stack, values] : stacks) rows.push_back({stack, packed, values});
            }
            SONDE_TRY(SeriesWriter(profile, kind, std::move(series)).write(rows, size, parts));
        }
    }
    return parts;
}

Result<std::vector<Part>> split_part(const OpenedPart& part, uint64_t size) {
    MemoryInput input(part.plain);
    SONDE_ASSIGN(Profile profile, formats::read_pprof(input));
    // The reader makes a name up, which must not become a label.
    for (profile::Process& process : profile.processes) process.name.clear();
    return split_as(profile, part.series, size);
}

Result<OpenedPart> open_part_file(const std::string& path) {
    SONDE_ASSIGN(File file, File::open_untrusted(path));
    SONDE_ASSIGN(Buffer bytes, read_up_to(file, kGiB));
    return open_part(bytes);
}

}  // namespace

Result<std::vector<Part>> split(const Profile& profile, const Options& options) {
    const profile::Recording& recording = profile.recording;
    Nanoseconds time =
        options.dates_now || recording.wall_start <= 0 ? wall_now() : recording.wall_start;
    Series series{options.labels, profile::bounded(time), recording.duration};
    series.labels.try_emplace("host", options.host);
    return split_as(profile, series, options.part_size);
}

Result<std::vector<Part>> split_again(const OpenedPart& part) {
    return split_part(part, part.plain.size() / 2);
}

Result<std::vector<Part>> redate_as_late(OpenedPart part, Nanoseconds time) {
    constexpr size_t kUpToHour = std::string_view("20270102T13").size();
    Labels& labels = part.series.labels;
    SONDE_ASSIGN(std::string date, session::expand_pattern("%t", 0, part.series.time));
    if (labels.try_emplace("recorded_hour", date.substr(0, kUpToHour)).second)
        labels[kServiceLabel] += kLateEnding;
    part.series.time = time;
    // The next late part has the next millisecond, so this one's pieces must lie further off.
    part.series.stride = kSecond;
    return split_part(part, 2 * part.plain.size() + kSmallestPart);
}

Result<std::vector<Part>> split_file(const std::string& path, const Load& load,
                                     const Options& options) {
    if (!path.ends_with(kPartEnding)) {
        SONDE_ASSIGN(Profile profile, load(path));
        return split(profile, options);
    }
    SONDE_ASSIGN(OpenedPart part, open_part_file(path));
    for (const auto& [key, value] : options.labels) part.series.labels[key] = value;
    if (options.dates_now) part.series.time = wall_now();
    return split_part(part, options.part_size);
}

}  // namespace sonde::exporter
