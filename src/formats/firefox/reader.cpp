#include <algorithm>

#include "formats/firefox/firefox.hpp"
#include "formats/firefox/heap_reader.hpp"
#include "formats/firefox/json_tree.hpp"
#include "formats/firefox/numbers.hpp"
#include "journal/labels.hpp"
#include "profile/building/heap_builder.hpp"
#include "profile/merge.hpp"
#include "profile/migration.hpp"
#include "profile/stacks.hpp"

namespace sonde::formats {
namespace {

using namespace profile;
using firefox::nanoseconds;
using firefox::whole;

std::optional<Nanoseconds> end_time(const Json& json) {
    return json.number() ? std::optional(nanoseconds(json.number())) : std::nullopt;
}

/// An id is a number, or text such as "12" or "12.1".
uint32_t id_of(const Json& json) {
    std::string_view text = json.text();
    auto number = json.number();
    return static_cast<uint32_t>(number ? whole(*number)
                                        : parse_number(take_until(text, '.')).value_or(0));
}

/// A table's rows as indexes of the profile's.
using Rows = std::vector<Index>;

class Reader {
public:
    explicit Reader(const Json& root) : root_(root), meta_(root["meta"]) {}

    Result<Profile> read() {
        read_meta();
        read_libraries();
        // Version 56 moved the strings from each thread to "shared", and version 60 the tables.
        const Json& shared = root_["shared"];
        read_strings(shared);
        if (!shared["stackTable"].is_null()) read_tables(shared);
        for (size_t i = 0; i < root_["threads"].size() && status_; i++) {
            const Json& thread = root_["threads"].at(i);
            if (shared["stringArray"].is_null()) read_strings(thread);
            if (shared["stackTable"].is_null()) read_tables(thread);
            read_thread(thread);
        }
        read_other_lines();
        SONDE_TRY(status_);
        if (has_heap()) firefox::add_heap(root_, std::move(heap_rows_), processes_, profile_);
        read_cuts();
        migrate_text(profile_);
        SONDE_TRY(check_limits(profile_));
        if (meta_["sonde"].is_null()) fit_time_to_samples();
        return std::move(profile_);
    }

private:
    void damaged(std::string_view what) {
        if (status_) status_ = fail("the profile is damaged: {}", what);
    }

    /// The number of rows in `table`, which its column `required` must bear out.
    size_t length_of(const Json& table, std::string_view name, std::string_view required) {
        size_t length = table[required].size();
        if (table["length"].number() != static_cast<double>(length)) {
            damaged(
                format("{} is missing, or its column \"{}\" has the wrong length", name, required));
        }
        return status_ ? length : 0;
    }

    /// The row of a table of `size` rows that a cell names; kNone for null or -1.
    Index reference(const Json& column, size_t row, size_t size, std::string_view what) {
        double value = column.number_at(row).value_or(-1);
        if (value >= 0 && value < static_cast<double>(size)) return static_cast<Index>(value);
        if (value != -1) damaged(format("it refers to {} {}, and has only {}", what, value, size));
        return kNone;
    }

    Index lookup(const Json& column, size_t row, const Rows& rows, std::string_view what,
                 Index none = kNone) {
        Index index = reference(column, row, rows.size(), what);
        return index == kNone ? none : rows[index];
    }

    Index string(const Json& column, size_t row) {
        return lookup(column, row, strings_, "string", 0);
    }
    Index library(const Json& column, size_t row) {
        return reference(column, row, profile_.libraries.size(), "library");
    }

    void read_meta() {
        profile_.metrics = {{"cpu", whole(meta_["interval"].number().value_or(0) * kMillisecond)}};
        const Json& extension = meta_["sonde"];
        if (const Json& metric = extension["metric"]; !metric.is_null()) {
            Metric::Unit unit = Metric::unit_named(metric["unit"].text());
            profile_.metrics[0] = {std::string(metric["name"].text()),
                                   unit == Metric::Unit::kNanoseconds
                                       ? profile_.metrics[0].interval
                                       : whole(metric["interval"].number().value_or(1)),
                                   unit};
        }
        has_waits_ = profile_.metrics[0].name == "wall" &&
                     !root_["threads"].at(0)["samples"]["threadCPUDelta"].is_null();
        if (has_waits_) profile_.metrics.push_back({"cpu", profile_.metrics[0].interval});
        const Json& others = extension["otherMetrics"];
        other_metrics_ = std::min(others.size(), journal::kMaxCounters + 2);
        for (size_t i = 0; i < other_metrics_; i++) {
            const Json& other = others.at(i);
            profile_.metrics.push_back({std::string(other["name"].text()),
                                        whole(other["interval"].number().value_or(1)),
                                        Metric::unit_named(other["unit"].text())});
        }
        for (size_t i = 0; i < extension["labelSets"].size(); i++) {
            const Json& texts = extension["labelSets"].at(i);
            std::string set;
            for (size_t k = 0; k + 1 < texts.size(); k += 2)
                journal::append_label(set, {texts.at(k).text(), texts.at(k + 1).text()});
            label_sets_.push_back(profile_.label_sets.intern(set));
        }
        Recording& recording = profile_.recording;
        recording = {
            .name = std::string(extension["name"].text()),
            .command = std::string(meta_["arguments"].text()),
            .engine = std::string(extension["engine"].text()),
            .method = {static_cast<journal::EngineId>(amount(extension["method"], 0)),
                       amount(extension["method"], 1) != 0, amount(extension["method"], 2) != 0},
            .wall_start = nanoseconds(meta_["startTime"].number()),
            .duration = nanoseconds(meta_["profilingEndTime"].number()),
            .samples_kernel = extension["samplesKernel"].number() == 1,
            .cpu_time = nanoseconds(extension["cpuTime"].number()),
            .kernel_time = nanoseconds(extension["kernelTime"].number())};
        for (size_t i = 0; i < recording.losses.size(); i++) {
            recording.losses[i] = static_cast<uint64_t>(
                whole(std::max(extension["losses"].number_at(i).value_or(0), 0.0)));
        }
        for (size_t i = 0; i < extension["warnings"].size(); i++) {
            recording.warnings.emplace_back(extension["warnings"].at(i).text());
        }
        for (size_t i = 0; i < extension["sourceDigests"].size(); i++) {
            if (auto digest = parse_number(extension["sourceDigests"].at(i).text(), 16))
                recording.source_digests.insert(*digest);
        }
        profile_.lacks_symbols = meta_["symbolicated"].number() == 0;
        for (size_t i = 0; i < meta_["categories"].size(); i++)
            categories_.push_back(category_row(meta_["categories"].at(i)["name"].text()));
    }

    /// As `Frame::category_row`. Other tools have categories of their own, which are no languages.
    Index category_row(std::string_view name) {
        auto fixed = std::ranges::find(kFirefoxCategories, name, &FirefoxCategory::name);
        if (fixed != kFirefoxCategories.end())
            return static_cast<Index>(fixed - kFirefoxCategories.begin());
        bool is_language = !meta_["sonde"].is_null() || name == journal::kDefaultLanguage;
        return is_language ? raw(Category::kScript) + profile_.add_language(name) : 0;
    }

    void read_cuts() {
        const Json& listed = meta_["sonde"]["cuts"];
        std::vector<Cut> cuts;
        cuts.reserve(listed.size());
        for (size_t i = 0; i < listed.size(); i++) {
            int64_t cause = whole(listed.at(i)["cause"].number().value_or(0));
            cuts.push_back(
                {static_cast<journal::WalkEnd>(cause), std::string(listed.at(i)["text"].text())});
        }
        mark_cuts(profile_, cuts);
    }

    void read_libraries() {
        for (size_t i = 0; i < root_["libs"].size(); i++) {
            const Json& json = root_["libs"].at(i);
            profile_.libraries.push_back({.path = std::string(json["path"].text()),
                                          .cpu = object::cpu_named(json["arch"].text()),
                                          .identity = {from_hex(json["codeId"].text())}});
            read_pe_or_mach_o_ids(json, profile_.libraries.back());
            if (!is_as_written()) continue;
            const Json& extra = meta_["sonde"]["libraries"].at(i);
            profile_.libraries.back().kind = static_cast<journal::ModuleKind>(amount(extra, 0));
            profile_.libraries.back().code_shift = amount(extra, 1);
        }
    }

    static void read_pe_or_mach_o_ids(const Json& json, Library& library) {
        std::string id = to_upper(json["breakpadId"].text());
        if (id.empty() || id == library.breakpad_id()) return;
        library.identity = {};
        // Zeros stand for no id.
        if (id != library.breakpad_id()) library.debug_id = std::move(id);
        library.code_id = json["codeId"].text();
        library.debug_path = json["debugPath"].text();
        if (library.debug_name() != json["debugName"].text())
            library.debug_path = json["debugName"].text();
    }

    void read_strings(const Json& owner) {
        const Json& strings = owner["stringArray"];
        strings_.clear();
        for (size_t i = 0; i < strings.size(); i++)
            strings_.push_back(profile_.strings.intern(strings.at(i).text()));
    }

    void read_tables(const Json& owner) {
        Rows functions = read_functions(owner);
        first_frame_ = next_index(profile_.frames);
        read_frames(owner, functions, read_symbols(owner["nativeSymbols"]));
        read_stacks(owner["stackTable"]);
    }

    Rows read_functions(const Json& owner) {
        const Json& table = owner["funcTable"];
        // Version 70 moved the library from a function's resource to its frames.
        Rows libraries(length_of(table, "funcTable", "name"), kNone);
        const Json& frame_libraries = owner["frameTable"]["lib"];
        const Json& frame_functions = owner["frameTable"]["func"];
        for (size_t i = 0; i < frame_libraries.size(); i++) {
            Index function = reference(frame_functions, i, libraries.size(), "function");
            if (function != kNone) libraries[function] = library(frame_libraries, i);
        }
        const Json& resources = owner["resourceTable"]["lib"];
        const Json& sources = root_["shared"]["sources"]["filename"];
        Rows functions;
        for (size_t i = 0; i < libraries.size(); i++) {
            Index resource = resources.size() == 0
                                 ? kNone
                                 : reference(table["resource"], i, resources.size(), "resource");
            Index source = reference(table["source"], i, sources.size(), "source");
            functions.push_back(profile_.functions.intern(
                {string(table["name"], i),
                 resource == kNone ? libraries[i] : library(resources, resource),
                 source == kNone ? string(table["fileName"], i) : string(sources, source)}));
        }
        return functions;
    }

    static uint64_t amount(const Json& column, size_t row, double otherwise = 0) {
        return static_cast<uint64_t>(whole(column.number_at(row).value_or(otherwise)));
    }

    Rows read_symbols(const Json& table) {
        Rows symbols;
        for (size_t i = 0; i < table["name"].size(); i++) {
            Index owner = library(table["libIndex"], i);
            symbols.push_back(owner == kNone ? kNone : next_index(profile_.symbols));
            if (owner == kNone) continue;
            profile_.symbols.push_back(
                {owner,
                 string(table["name"], i),
                 {ImageAddress{amount(table["address"], i)}, amount(table["functionSize"], i)}});
        }
        return symbols;
    }

    void read_frames(const Json& owner, const Rows& functions, const Rows& symbols) {
        const Json& table = owner["frameTable"];
        for (size_t i = 0, length = length_of(table, "frameTable", "func"); i < length; i++) {
            Index function = lookup(table["func"], i, functions, "function");
            if (function == kNone) return damaged("a frame has no function");
            Index row = lookup(table["category"], i, categories_, "category", 0);
            Index category = std::min<Index>(row, raw(Category::kScript));
            profile_.frames.push_back(
                {.function = function,
                 .symbol = lookup(table["nativeSymbol"], i, symbols, "symbol"),
                 .address = ImageAddress{amount(table["address"], i, -1)},
                 .file = profile_.functions[function].file,
                 .line = static_cast<uint32_t>(amount(table["line"], i)),
                 .inline_depth = static_cast<uint16_t>(amount(table["inlineDepth"], i)),
                 .category = static_cast<Category>(category),
                 .language = static_cast<uint8_t>(row - category)});
        }
    }

    void read_stacks(const Json& table) {
        first_stack_ = next_index(profile_.stacks);
        const Json& frames = table["frame"];
        const Json& offsets = table["prefixOffset"];
        const Json& prefixes = table["prefix"];
        size_t length = length_of(table, "stackTable", "frame");
        length_of(table, "stackTable", offsets.is_null() ? "prefix" : "prefixOffset");
        if (first_stack_ == 0) profile_.stacks.reserve(length);
        for (Index i = 0; i < length && status_; i++) {
            Index frame = reference(frames, i, profile_.frames.size() - first_frame_, "frame");
            if (frame == kNone) return damaged("a stack has no frame");
            // Either way only earlier stacks can be named, so there are no cycles.
            Index parent = reference(prefixes, i, i, "earlier stack");
            Index back = reference(offsets, i, i + 1, "earlier stack");
            if (back != kNone && back != 0) parent = i - back;
            profile_.stacks.push_back(
                {parent == kNone ? kNone : first_stack_ + parent, first_frame_ + frame});
        }
    }

    void read_thread(const Json& json) {
        Thread thread{kNone,
                      id_of(json["tid"]),
                      std::string(json["name"].text()),
                      nanoseconds(json["registerTime"].number()),
                      end_time(json["unregisterTime"]),
                      read_samples(json["samples"]),
                      read_markers(json["markers"])};
        if (!json["sondeCpuTrack"].is_null())
            return profile_.cpu_tracks.push_back(std::move(thread));
        std::string pid = json["pid"].number() ? std::to_string(id_of(json["pid"]))
                                               : std::string(json["pid"].text());
        auto [process, added] = processes_.try_emplace(pid, next_index(profile_.processes));
        if (added) {
            profile_.processes.push_back({id_of(json["pid"]),
                                          std::string(json["processName"].text()),
                                          nanoseconds(json["processStartupTime"].number()),
                                          end_time(json["processShutdownTime"])});
        }
        thread.process = process->second;
        if (json["isMainThread"].number() == 1)
            profile_.processes[thread.process].main_tid = thread.tid;
        if (has_heap() && !json["sondeHeap"].is_null()) read_heap_rows(json["sondeHeap"]);
        profile_.threads.push_back(std::move(thread));
    }

    bool has_heap() const { return is_as_written() && !meta_["sonde"]["heapMetrics"].is_null(); }

    /// For the thread that is about to be added.
    void read_heap_rows(const Json& table) {
        for (size_t i = 0, length = length_of(table, "sondeHeap", "stack"); i < length; i++) {
            HeapRow row{next_index(profile_.threads), nanoseconds(table["time"].number_at(i)),
                        reference(table["stack"], i, profile_.stacks.size(), "stack"),
                        lookup(table["labels"], i, label_sets_, "label set", 0)};
            for (size_t k = 0; k < row.values.size(); k++)
                row.values[k] = static_cast<int64_t>(amount(table[kHeapMetricNames[k]], i));
            row.freed_at = nanoseconds(table["freedAt"].number_at(i));
            if (!table["frees"].is_null()) row.frees = firefox::read_frees(table["frees"].at(i));
            heap_rows_.push_back(std::move(row));
        }
    }

    /// Only instants and whole intervals.
    std::vector<Marker> read_markers(const Json& table) {
        std::vector<Marker> markers;
        for (size_t i = 0; i < table["name"].size(); i++) {
            const Json& data = table["data"].at(i);
            uint64_t phase = amount(table["phase"], i);
            if (phase > 1 || data["type"].text() == "SondeLabels") continue;
            auto set = static_cast<uint64_t>(whole(data["labelSet"].number().value_or(0)));
            markers.push_back(
                {nanoseconds(table["startTime"].number_at(i)),
                 phase == 1 ? std::optional(nanoseconds(table["endTime"].number_at(i)))
                            : std::nullopt,
                 string(table["name"], i), profile_.strings.intern(data["text"].text()),
                 set < label_sets_.size() ? label_sets_[set] : 0});
        }
        return markers;
    }

    Samples read_samples(const Json& table) {
        size_t length = length_of(table, "a thread's samples", "stack");
        bool has_deltas = !table["timeDeltas"].is_null();
        std::string_view time_column = has_deltas ? "timeDeltas" : "time";
        if (length > 0) length_of(table, "a thread's samples", time_column);
        std::string_view unit = table["weightType"].text();
        const Metric& metric = profile_.metrics[0];
        bool is_time = metric.unit == Metric::Unit::kNanoseconds;
        if (unit == "bytes" && is_time)
            status_ = fail("its samples are weighed in bytes, not time");
        auto unit_time = static_cast<double>(!is_time               ? 1
                                             : unit == "tracing-ms" ? kMillisecond
                                                                    : metric.interval);
        const Json& labels = table["sondeLabels"];
        const Json& counts = table["sondeCounts"];

        const Json& times = table[time_column];
        const Json& stacks = table["stack"];
        const Json& weights = table["weight"];
        if (!weights.is_null()) length_of(table, "a thread's samples", "weight");
        Samples samples{std::vector<Nanoseconds>(length), Rows(length), {}};
        samples.values.resize(profile_.metrics.size());
        for (std::vector<int64_t>& column : samples.values) column.resize(length);
        std::vector<int64_t>& values = samples.values[0];
        const Json& cpu_times = table["threadCPUDelta"];
        Nanoseconds time = 0;
        for (size_t i = 0; i < length; i++) {
            time = std::clamp(nanoseconds(times.number_at(i)) + (has_deltas ? time : 0), time,
                              kMaxAmount);
            Index stack = reference(stacks, i, profile_.stacks.size() - first_stack_, "stack");
            samples.time[i] = time;
            samples.stack[i] = stack == kNone ? kNone : first_stack_ + stack;
            values[i] = whole(weights.number_at(i).value_or(1) * unit_time);
            if (has_waits_) samples.values[1][i] = whole(cpu_times.number_at(i).value_or(0));
            if (labels.size() == length)
                samples.set_labels(i, lookup(labels, i, label_sets_, "label set", 0));
            if (counts.size() == length)
                samples.counts.push_back(static_cast<uint32_t>(amount(counts, i)));
        }
        for (size_t other = 0; other < other_metrics_; other++) {
            const Json& column = table[format("sondeMetric{}", other)];
            std::vector<int64_t>& into =
                samples.values[samples.values.size() - other_metrics_ + other];
            for (size_t i = 0; i < length; i++) into[i] = whole(column.number_at(i).value_or(0));
        }
        return samples;
    }

    /// samply counts time from the boot, and does not say when it began or ended.
    void fit_time_to_samples() {
        Nanoseconds first = kMaxAmount;
        Nanoseconds& end = profile_.recording.duration;
        for (const Thread& thread : profile_.threads) {
            if (thread.samples.time.empty()) continue;
            first = std::min(first, thread.samples.time.front());
            end = std::max(end, thread.samples.time.back());
        }
        if (auto stated = meta_["profilingStartTime"].number()) first = nanoseconds(stated);
        if (first <= end) delay(profile_, -first);
    }

    /// The front end renumbers tables when it saves a profile again, and raises the version.
    bool is_as_written() const {
        return meta_["preprocessedProfileVersion"].number() == kFirefoxVersion;
    }

    void read_other_lines() {
        if (!is_as_written()) return;
        const Json& lines = meta_["sonde"]["linesInOtherFiles"];
        for (size_t i = 0; i + 2 < lines.size(); i += 3) {
            Index frame = reference(lines, i, profile_.frames.size(), "frame");
            if (frame == kNone) continue;
            profile_.frames[frame].file = string(lines, i + 1);
            profile_.frames[frame].line = static_cast<uint32_t>(amount(lines, i + 2));
        }
    }

    const Json& root_;
    const Json& meta_;
    Profile profile_;
    Result<> status_;
    /// The weights are wall time, and the CPU time is a second metric.
    bool has_waits_ = false;
    /// They are the last of the profile's.
    size_t other_metrics_ = 0;
    Rows strings_;
    Rows categories_;
    Rows label_sets_;
    /// Where the tables that the current thread uses begin in the profile's.
    Index first_frame_ = 0;
    Index first_stack_ = 0;
    HashMap<std::string, Index> processes_;
    std::vector<HeapRow> heap_rows_;
};

}  // namespace

Result<Profile> read_firefox(Input& input) {
    SONDE_ASSIGN(Json root, Json::parse(input));
    auto version = root["meta"]["preprocessedProfileVersion"].number();
    if (!version || root["threads"].is_null()) {
        return fail("it is JSON, but not a profile in the Firefox Profiler's processed format");
    }
    std::string versions =
        format("it has version {} of the Firefox Profiler's format, and Sonde knows {} to {}",
               *version, kOldestFirefoxVersion, kFirefoxVersion);
    if (*version < kOldestFirefoxVersion) return Error{versions};
    Result<Profile> profile = Reader(root).read();
    if (*version <= kFirefoxVersion) return profile;
    // Most new versions change only parts that are not read here.
    if (!profile) return within(versions, profile.error());
    profile->recording.warn(versions + ", so parts may be missing");
    return profile;
}

}  // namespace sonde::formats
