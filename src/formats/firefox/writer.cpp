#include <algorithm>

#include "base/json_writer.hpp"
#include "formats/firefox/firefox.hpp"
#include "formats/firefox/heap.hpp"
#include "formats/firefox/json_tree.hpp"
#include "journal/labels.hpp"
#include "profile/costs.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

constexpr std::string_view kMarkerSchema =
    R"([{"name":"Sonde","chartLabel":"{marker.data.text}","tableLabel":"{marker.data.text}",)"
    R"("display":["marker-chart","marker-table","timeline-overview"],"fields":[)"
    R"({"key":"text","label":"Text","format":"string"},)"
    R"({"key":"labels","label":"Labels","format":"string"}]},)"
    R"({"name":"SondeLabels","chartLabel":"{marker.data.labels}",)"
    R"("tableLabel":"{marker.data.labels}","display":["marker-chart","marker-table"],)"
    R"("fields":[{"key":"labels","label":"Labels","format":"string"}]}])";

std::optional<int64_t> unless(Index value, Index none) {
    return value == none ? std::nullopt : std::optional<int64_t>(value);
}
int64_t or_minus_one(Index index) { return index == kNone ? -1 : int64_t{index}; }
double milliseconds(Nanoseconds time) { return static_cast<double>(time) / kMillisecond; }

/// The front end keeps addresses in signed 32-bit arrays.
bool fits(ImageAddress address) { return raw(address) <= INT32_MAX; }

/// "12", then "12.1" for the next user of that id: the front end groups by equal ids.
std::string distinct_id(HashMap<uint32_t, uint32_t>& uses, uint32_t id) {
    uint32_t earlier = uses[id]++;
    return earlier == 0 ? std::to_string(id) : format("{}.{}", id, earlier);
}

/// Each run of samples with the same labels, since the front end knows no labels.
std::vector<Marker> label_runs(const Samples& samples, Index metric, Index blocking) {
    std::vector<Marker> runs;
    for (size_t row = 0; row < samples.labels.size(); row++) {
        if (samples.labels[row] == 0 || is_blocking_row(blocking, samples, row)) continue;
        if (row == 0 || samples.labels[row - 1] != samples.labels[row]) {
            Nanoseconds earliest = row == 0 ? 0 : samples.time[row - 1];
            runs.push_back(
                {.start = std::max(samples.time[row] - samples.values[metric][row], earliest),
                 .labels = samples.labels[row]});
        }
        runs.back().end = samples.time[row];
    }
    return runs;
}

class Writer {
public:
    Writer(const Profile& profile, Index metric, Output& output)
        : profile_(profile), metric_(metric), json_(output) {
        // The heap has views of its own.
        if (Index cpu = profile.metric_named("cpu"); cpu != kNone && is_heap_metric(this->metric()))
            metric_ = cpu;
        for (const Function& function : profile.functions) {
            if (function.file != 0) sources_.intern(function.file);
        }
        bool has_blocking = profile.metric_named("blocking") != kNone;
        for (Index other = 0;
             other < profile.metrics.size() && (has_blocking || has_several_events(profile));
             other++) {
            bool is_cpu_delta =
                this->metric().name == "wall" && profile.metrics[other].name == "cpu";
            if (other != metric_ && !is_cpu_delta) other_metrics_.push_back(other);
        }
        choose_threads();
    }

    Result<> write() {
        json_.object([&] {
            json_.key("meta").object([&] { write_meta(); });
            json_.key("libs").array(profile_.libraries.size(), [&](size_t i) {
                json_.object([&] { write_library(profile_.libraries[i]); });
            });
            json_.key("shared").object([&] { write_shared(); });
            json_.key("threads").array(threads_.size(), [&](size_t i) {
                json_.object([&] { write_thread(*threads_[i]); });
            });
            if (heap_.any()) write_counters();
        });
        return json_.finish();
    }

private:
    const Metric& metric() const { return profile_.metrics[metric_]; }
    bool is_time() const { return metric().unit == Metric::Unit::kNanoseconds; }
    /// Leaves out what a process was between fork and exec, unless it was sampled then.
    void choose_threads() {
        std::vector<bool> sampled(profile_.processes.size());
        for (const Thread& thread : profile_.threads) {
            if (!thread.samples.time.empty() || !thread.markers.empty())
                sampled[thread.process] = true;
        }
        boost::unordered_flat_set<std::pair<uint32_t, Nanoseconds>> starts;
        for (const Process& process : profile_.processes)
            starts.insert({process.pid, process.start});
        for (const Thread& thread : profile_.threads) {
            const Process& process = profile_.processes[thread.process];
            bool replaced = process.end > process.start &&
                            starts.contains({process.pid, process.end.value_or(0)});
            if (sampled[thread.process] || !replaced) threads_.push_back(&thread);
        }
        for (const Thread& track : profile_.cpu_tracks) threads_.push_back(&track);
    }

    void table(std::string_view name, size_t length, const std::function<void()>& write_columns) {
        length_ = length;
        json_.key(name).object([&] {
            json_.key("length").integer(static_cast<int64_t>(length));
            write_columns();
        });
    }
    void column(std::string_view name, const std::function<std::optional<int64_t>(Index)>& value) {
        json_.key(name).array(length_,
                              [&](size_t i) { json_.optional(value(static_cast<Index>(i))); });
    }
    void constant_columns(std::initializer_list<std::string_view> names, std::string_view value) {
        for (std::string_view name : names)
            json_.key(name).array(length_, [&](size_t) { json_.literal(value); });
    }
    void end_time(std::string_view name, std::optional<Nanoseconds> time) {
        time ? json_.key(name).number(milliseconds(*time)) : json_.key(name).literal("null");
    }

    void write_counters() {
        // Each belongs to its process's first thread.
        std::vector<size_t> owners;
        boost::unordered_flat_set<Index> seen{kNone};
        for (size_t i = 0; i < threads_.size(); i++) {
            Index process = threads_[i]->process;
            if (seen.insert(process).second && !profile_.processes[process].heap_sizes.empty())
                owners.push_back(i);
        }
        json_.key("counters").array(owners.size(), [&](size_t i) {
            Index process = threads_[owners[i]]->process;
            json_.object([&] {
                firefox::write_memory_track(profile_.processes[process], pids_[process], owners[i],
                                            json_);
            });
        });
    }

    void write_meta() {
        const Recording& recording = profile_.recording;
        json_.key("preprocessedProfileVersion").integer(kFirefoxVersion);
        json_.key("version").integer(36);  // Of the Gecko format that goes with it.
        json_.key("product").text(!recording.name.empty()      ? recording.name
                                  : profile_.processes.empty() ? "Sonde"
                                                               : profile_.processes[0].name);
        json_.key("arguments").text(recording.command);
        json_.key("interval").number(is_time() ? milliseconds(metric().interval) : 1);
        json_.key("startTime").number(milliseconds(recording.wall_start));
        json_.key("profilingStartTime").integer(0);
        json_.key("profilingEndTime").number(milliseconds(recording.duration));
        json_.key("processType").integer(0);
        json_.key("stackwalk").integer(1);
        for (std::string_view flag :
             {"symbolicated", "usesOnlyOneStackType", "sourceCodeIsNotOnSearchfox"}) {
            json_.key(flag).literal("true");
        }
        json_.key("sampleUnits")
            .literal(R"({"time":"ms","eventDelay":"ms","threadCPUDelta":"ns"})");
        json_.key("markerSchema").literal(kMarkerSchema);
        constexpr size_t kFixed = kFirefoxCategories.size();
        json_.key("categories").array(kFixed + profile_.languages.size(), [&](size_t i) {
            FirefoxCategory category = i < kFixed
                                           ? kFirefoxCategories[i]
                                           : FirefoxCategory{profile_.languages[i - kFixed], "red"};
            json_.object([&] {
                json_.key("name").text(category.name);
                json_.key("color").text(category.color);
                json_.key("subcategories").literal(R"(["Other"])");
            });
        });
        auto busiest = std::ranges::max_element(
            threads_, {}, [](const Thread* thread) { return thread->samples.time.size(); });
        json_.key("initialSelectedThreads").array(threads_.empty() ? 0 : 1, [&](size_t) {
            json_.integer(busiest - threads_.begin());
        });
        json_.key("sonde").object([&] { write_extension(); });
    }

    void write_extension() {
        const Recording& recording = profile_.recording;
        json_.key("name").text(recording.name);
        json_.key("engine").text(recording.engine);
        json_.key("method").literal(format("[{},{:d},{:d}]", raw(recording.method.engine),
                                           recording.method.has_fixed_period,
                                           recording.method.samples_one_mode));
        auto cut = profile_.cuts.begin();
        json_.key("cuts").array(profile_.cuts.size(), [&](size_t /*i*/) {
            json_.object([&] {
                json_.key("cause").integer(raw(cut->second.cause));
                json_.key("text").text(cut->second.text);
            });
            ++cut;
        });
        json_.key("samplesKernel").literal(recording.samples_kernel ? "true" : "false");
        json_.key("cpuTime").number(milliseconds(recording.cpu_time));
        json_.key("kernelTime").number(milliseconds(recording.kernel_time));
        json_.key("losses").array(recording.losses.size(), [&](size_t i) {
            json_.number(static_cast<double>(recording.losses[i]));
        });
        json_.key("warnings").array(recording.warnings.size(), [&](size_t i) {
            json_.text(recording.warnings[i]);
        });
        if (!recording.source_digests.empty()) {
            auto digest = recording.source_digests.begin();
            json_.key("sourceDigests").array(recording.source_digests.size(), [&](size_t /*i*/) {
                json_.text(format("{:x}", *digest++));
            });
        }
        auto describe = [&](const Metric& described) {
            json_.object([&] {
                json_.key("name").text(described.name);
                json_.key("unit").text(Metric::kUnitNames[raw(described.unit)]);
                json_.key("interval").integer(described.interval);
            });
        };
        json_.key("metric");
        describe(metric());
        if (!other_metrics_.empty())
            json_.key("otherMetrics").array(other_metrics_.size(), [&](size_t i) {
                describe(profile_.metrics[other_metrics_[i]]);
            });
        if (heap_.any()) {
            json_.key("heapInterval").integer(static_cast<int64_t>(recording.heap_interval));
            json_.key("heapMetrics").array(kHeapMetricNames.size(), [&](size_t i) {
                json_.integer(heap_.has(static_cast<HeapMetric>(i)) ? 1 : 0);
            });
        }
        json_.key("libraries").array(profile_.libraries.size(), [&](size_t i) {
            const Library& library = profile_.libraries[i];
            json_.literal(
                format("[{},{}]", raw(library.kind), static_cast<int32_t>(library.code_shift)));
        });
        json_.key("labelSets").array(profile_.label_sets.size(), [&](size_t set) {
            auto labels = journal::split_labels(profile_.label_sets[static_cast<Index>(set)]);
            json_.array(2 * labels.size(), [&](size_t i) {
                json_.text(i % 2 == 0 ? labels[i / 2].key : labels[i / 2].value);
            });
        });
        std::vector<int64_t> lines;
        for (Index i = 0; i < profile_.frames.size(); i++) {
            const Frame& frame = profile_.frames[i];
            if (!in_own_file(frame)) lines.insert(lines.end(), {i, frame.file, frame.line});
        }
        json_.key("linesInOtherFiles").array(lines.size(), [&](size_t i) {
            json_.integer(lines[i]);
        });
    }

    /// The format has a file for each function, not for each line.
    bool in_own_file(const Frame& frame) const {
        return frame.file == profile_.functions[frame.function].file;
    }

    void write_library(const Library& library) {
        json_.key("arch").text(object::cpu_name(library.cpu));
        json_.key("name").text(object::file_name(library.path));
        json_.key("debugName").text(library.debug_name());
        json_.key("path").text(library.path);
        json_.key("debugPath").text(library.debug_path.empty() ? library.path : library.debug_path);
        json_.key("breakpadId").text(library.breakpad_id());
        json_.key("codeId").text_or_null(library.code_id.empty() ? to_hex(library.identity.build_id)
                                                                 : library.code_id);
    }

    void write_shared() {
        const auto& stacks = profile_.stacks;
        table("stackTable", stacks.size(), [&] {
            column("frame", [&](Index i) { return stacks[i].frame; });
            column("prefixOffset",
                   [&](Index i) { return stacks[i].parent == kNone ? 0 : i - stacks[i].parent; });
        });
        table("frameTable", profile_.frames.size(), [&] { write_frames(); });
        const auto& functions = profile_.functions;
        table("funcTable", functions.size(), [&] {
            column("name", [&](Index i) { return functions[i].name; });
            column("resource", [&](Index i) { return or_minus_one(functions[i].library); });
            column("source", [&](Index i) {
                return unless(functions[i].file == 0 ? kNone : sources_.intern(functions[i].file),
                              kNone);
            });
            constant_columns({"isJS", "relevantForJS"}, "false");
            constant_columns({"lineNumber", "columnNumber", "originalLocation"}, "null");
        });
        // Each library is a resource, whose name follows the profile's own strings.
        Index strings = profile_.strings.size();
        table("resourceTable", profile_.libraries.size(), [&] {
            column("name", [&](Index i) { return strings + i; });
            constant_columns({"host"}, "null");
            constant_columns({"type"}, "1");
        });
        const auto& symbols = profile_.symbols;
        table("nativeSymbols", symbols.size(), [&] {
            column("libIndex", [&](Index i) { return symbols[i].library; });
            column("name", [&](Index i) { return symbols[i].name; });
            column("address", [&](Index i) {
                return fits(symbols[i].range.start) ? raw(symbols[i].range.start) : 0;
            });
            column("functionSize",
                   [&](Index i) { return unless(static_cast<Index>(symbols[i].range.size), 0); });
        });
        table("sources", sources_.size(), [&] {
            column("filename", [&](Index i) { return sources_[i]; });
            constant_columns({"startLine", "startColumn"}, "1");
            constant_columns({"id", "sourceMapURL", "content"}, "null");
        });
        table("sourceLocationTable", 0,
              [&] { constant_columns({"source", "line", "column"}, "0"); });
        json_.key("stringArray").array(labels_name() + 1, [&](size_t i) {
            if (i == labels_name()) return json_.text("Labels");
            // The reader's limit, even if each byte has to become a replacement character.
            constexpr size_t kLongest = Json::kMaxTextSize / 3;
            json_.text(
                i < strings
                    ? std::string_view(profile_.strings[static_cast<Index>(i)]).substr(0, kLongest)
                    : object::file_name(profile_.libraries[i - strings].path));
        });
    }

    /// The last string.
    Index labels_name() const { return profile_.strings.size() + next_index(profile_.libraries); }

    void write_frames() {
        const auto& frames = profile_.frames;
        column("func", [&](Index i) { return frames[i].function; });
        column("lib", [&](Index i) {
            return or_minus_one(profile_.functions[frames[i].function].library);
        });
        column("address", [&](Index i) {
            return fits(frames[i].address) ? static_cast<int64_t>(frames[i].address) : -1;
        });
        column("inlineDepth",
               [&](Index i) { return std::min<int64_t>(frames[i].inline_depth, UINT8_MAX); });
        column("nativeSymbol", [&](Index i) { return unless(frames[i].symbol, kNone); });
        column("line",
               [&](Index i) { return unless(in_own_file(frames[i]) ? frames[i].line : 0, 0); });
        column("category", [&](Index i) { return frames[i].category_row(); });
        constant_columns({"subcategory"}, "0");
        constant_columns({"innerWindowID", "column", "originalLocation"}, "null");
    }

    void write_thread(const Thread& thread) {
        bool is_track = thread.process == kNone;
        const Process& process = is_track ? all_cpus_ : profile_.processes[thread.process];
        if (is_track) json_.key("sondeCpuTrack").literal("true");
        auto [pid, added] = pids_.try_emplace(thread.process);
        if (added) pid->second = distinct_id(pid_uses_, process.pid);
        json_.key("name").text(thread.name);
        json_.key("processName").text(process.name);
        json_.key("processType").text("default");
        json_.key("pid").text(pid->second);
        json_.key("tid").text(distinct_id(tid_uses_, thread.tid));
        json_.key("isMainThread").literal(process.has_main_thread(thread.tid) ? "true" : "false");
        json_.key("processStartupTime").number(milliseconds(process.start));
        end_time("processShutdownTime", process.end);
        json_.key("registerTime").number(milliseconds(thread.start));
        end_time("unregisterTime", thread.end);
        json_.key("pausedRanges").literal("[]");
        // Rows of the heap and of the CPU are mixed, and the samples show only one kind.
        Samples chosen{.values = std::vector<std::vector<int64_t>>(profile_.metrics.size())};
        for (size_t row = 0; row < thread.samples.time.size() && heap_.any(); row++) {
            if (thread.samples.values[metric_][row] != 0) chosen.append(thread.samples, row);
        }
        if (!thread.samples.freed_at.empty()) chosen.counts.clear();
        const Samples& samples = heap_.any() ? chosen : thread.samples;
        write_markers(thread,
                      is_heap_metric(metric())
                          ? std::vector<Marker>()
                          : label_runs(samples, metric_, profile_.metric_named("blocking")));
        table("samples", samples.time.size(), [&] { write_samples(samples); });
        firefox::write_allocations(profile_, thread, json_);
    }

    void write_markers(const Thread& thread, const std::vector<Marker>& runs) {
        size_t own = thread.markers.size();
        auto marker = [&](size_t i) -> const Marker& {
            return i < own ? thread.markers[i] : runs[i - own];
        };
        table("markers", own + runs.size(), [&] {
            json_.key("data").array(length_, [&](size_t i) {
                json_.object([&] {
                    json_.key("type").text(i < own ? "Sonde" : "SondeLabels");
                    json_.key("labels").text(
                        journal::describe_labels(profile_.label_sets[marker(i).labels]));
                    if (i >= own) return;
                    json_.key("text").text(profile_.strings[marker(i).text]);
                    json_.key("labelSet").integer(marker(i).labels);
                });
            });
            column("name", [&](Index i) { return i < own ? marker(i).name : labels_name(); });
            json_.key("startTime").array(length_, [&](size_t i) {
                json_.number(milliseconds(marker(i).start));
            });
            json_.key("endTime").array(length_, [&](size_t i) {
                marker(i).end ? json_.number(milliseconds(*marker(i).end)) : json_.literal("null");
            });
            column("phase", [&](Index i) { return marker(i).end ? 1 : 0; });
            constant_columns({"category"}, "0");
        });
    }

    void write_samples(const Samples& samples) {
        const std::vector<int64_t>& values = samples.values[metric_];
        auto interval = static_cast<double>(is_time() ? metric().interval : 1);
        auto microseconds = [&](size_t i) { return (samples.time[i] + 500) / 1000; };
        json_.key("weightType").text(metric().unit == Metric::Unit::kBytes ? "bytes" : "samples");
        column("stack", [&](Index i) { return unless(samples.stack[i], kNone); });
        json_.key("timeDeltas").array(length_, [&](size_t i) {
            json_.number(
                milliseconds(1000 * (microseconds(i) - (i == 0 ? 0 : microseconds(i - 1)))));
        });
        json_.key("weight").array(
            length_, [&](size_t i) { json_.number(static_cast<double>(values[i]) / interval); });
        if (Index cpu = profile_.metric_named("cpu"); cpu != kNone && is_time())
            column("threadCPUDelta", [&](Index i) { return samples.values[cpu][i]; });
        if (!samples.labels.empty())
            column("sondeLabels", [&](Index i) { return samples.labels_at(i); });
        if (!samples.counts.empty())
            column("sondeCounts", [&](Index i) { return samples.counts[i]; });
        for (size_t other = 0; other < other_metrics_.size(); other++)
            column(format("sondeMetric{}", other),
                   [&](Index i) { return samples.values[other_metrics_[other]][i]; });
    }

    const Profile& profile_;
    Index metric_;
    /// The format has one weight, so these go into columns of our own.
    std::vector<Index> other_metrics_;
    JsonWriter json_;
    HeapColumns heap_{profile_};
    /// Of the table being written.
    size_t length_ = 0;
    const Process all_cpus_{.name = "CPU"};
    Interned<Index> sources_;
    std::vector<const Thread*> threads_;
    HashMap<Index, std::string> pids_;
    HashMap<uint32_t, uint32_t> pid_uses_;
    HashMap<uint32_t, uint32_t> tid_uses_;
};

}  // namespace

Result<> write_firefox(const Profile& profile, Index metric, Output& output) {
    return Writer(profile, metric, output).write();
}

}  // namespace sonde::formats
