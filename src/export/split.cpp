#include "export/split.hpp"

#include "formats/pprof/comments.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/pprof/schema.hpp"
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

std::vector<Kind> kinds_of(const Profile& profile) {
    Kind memory{"memory",
                {},
                std::string(formats::pprof::kHeapPeriod),
                Metric::Unit::kBytes,
                static_cast<int64_t>(profile.recording.heap_interval)};
    // The server sums over time, which would make nonsense of peaks.
    for (auto [ours, theirs] : std::span(formats::pprof::kMetricNames).first(4)) {
        if (Index metric = profile.metric_named(ours); metric != kNone)
            memory.columns.emplace_back(metric, theirs);
    }
    std::vector<Kind> kinds;
    if (!memory.columns.empty()) kinds.push_back(std::move(memory));
    for (Index i = 0; i < profile.metrics.size(); i++) {
        const Metric& metric = profile.metrics[i];
        std::string name = plain_name(metric.name);
        if (!is_heap_metric(metric))
            kinds.push_back({name == "cpu" ? "process_cpu" : name,
                             {{i, name}},
                             name,
                             metric.unit,
                             metric.interval});
    }
    return kinds;
}

std::string label_value(std::string_view text) {
    constexpr size_t kLongestEscape = 4;
    return printable(text.substr(0, kMaxLabelSize / kLongestEscape));
}

/// Whose samples are.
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

/// The sums of one series, by the samples' labels and then by their stacks.
using Sums = std::map<Labels, std::map<Index, std::vector<int64_t>>>;

std::map<Labels, Sums> sum_up(const Profile& profile, const Kind& kind, const Labels& given) {
    std::map<Labels, Sums> all;
    HashMap<std::pair<Index, Index>, Sums::mapped_type*> places;
    for (const profile::Thread& thread : profile.threads) {
        const profile::Samples& samples = thread.samples;
        for (size_t row = 0; row < samples.stack.size(); row++) {
            if (std::ranges::all_of(kind.columns, [&](const auto& column) {
                    return samples.values[column.first][row] == 0;
                }))
                continue;
            auto*& place = places[{thread.process, samples.labels_at(row)}];
            if (place == nullptr) {
                Owner owner = owner_of(profile.processes[thread.process],
                                       profile.label_sets[samples.labels_at(row)], given);
                place = &all[owner.series][owner.sample];
            }
            std::vector<int64_t>& sums = (*place)[samples.stack[row]];
            sums.resize(kind.columns.size());
            for (size_t i = 0; i < sums.size(); i++)
                sums[i] += samples.values[kind.columns[i].first][row];
        }
    }
    return all;
}

/// What a part says of how far it can be trusted. Only the first has the counts of losses, so that
/// they add up.
std::vector<std::string> comments_on(const profile::Recording& recording, bool is_first) {
    constexpr size_t kMaxWarnings = 10;
    constexpr size_t kMaxWarningSize = 400;
    Profile facts;
    facts.recording.engine = recording.engine.substr(0, kMaxWarningSize);
    facts.recording.samples_kernel = recording.samples_kernel;
    if (is_first) facts.recording.losses = recording.losses;
    size_t kept = std::min(recording.warnings.size(), kMaxWarnings);
    for (const std::string& warning : std::span(recording.warnings).first(kept))
        facts.recording.warn(warning.substr(0, kMaxWarningSize));
    if (size_t rest = recording.warnings.size() - kept; rest != 0)
        facts.recording.warnings.back() = "and " + counted(rest + 1, "more warning");
    return formats::pprof::write_comments(facts, {});
}

Result<> write_parts(const Profile& profile, const Kind& kind, const Sums& sums, Series series,
                     uint64_t size, std::vector<Part>& parts) {
    // For what `finish` adds.
    uint64_t reserved = 128;
    for (const auto& [key, value] : series.labels) reserved += key.size() + value.size() + 2;
    std::vector<std::string> comments = comments_on(profile.recording, parts.empty());
    for (const std::string& comment : comments) reserved += comment.size() + 16;
    std::vector<PartWriter> writers;
    for (const auto& [labels, stacks] : sums) {
        for (const auto& [stack, values] : stacks) {
            while (writers.empty() || !writers.back().add(stack, labels, values))
                writers.emplace_back(profile, kind, size - std::min(reserved, size / 2));
        }
    }
    Nanoseconds step = std::exchange(series.stride, series.stride * std::ssize(writers));
    for (PartWriter& writer : writers) {
        SONDE_ASSIGN(parts.emplace_back(), writer.finish(series, comments));
        comments = comments_on(profile.recording, false);
        series.time += step;
    }
    return {};
}

Result<std::vector<Part>> split_as(const Profile& profile, const Series& whole, uint64_t size) {
    std::vector<Part> parts;
    for (const Kind& kind : kinds_of(profile)) {
        for (const auto& [labels, sums] : sum_up(profile, kind, whole.labels)) {
            Series series = whole;
            series.labels = labels;
            series.labels["__name__"] = kind.name;
            SONDE_TRY(write_parts(profile, kind, sums, std::move(series), size, parts));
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
