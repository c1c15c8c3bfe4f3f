// viewer/data.js describes the data.
#include <algorithm>

#include "base/json_writer.hpp"
#include "formats/html/html.hpp"
#include "formats/text/names/names.hpp"
#include "journal/labels.hpp"
#include "profile/costs.hpp"
#include "profile/views.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

constexpr uint8_t kPage[] = {
#include <viewer.inc>
};
constexpr std::string_view kPlaceOfData = "<!-- DATA -->";
/// In the order of Category. The profile's languages follow.
constexpr std::array<std::string_view, raw(Category::kScript)> kCategories{
    "other", "native", "kernel", "jit", "waiting"};

/// Only a "<" can end a script element or start a comment in it, and JSON has one only in strings.
class ScriptContent final : public Output {
public:
    explicit ScriptContent(Output& page) : out_(page) {}

    Result<> write(Bytes bytes) override {
        std::string_view text = as_text(bytes);
        for (size_t at = 0; (at = text.find('<')) != std::string_view::npos;
             text.remove_prefix(at + 1))
            out_ << text.substr(0, at) << "\\u003c";
        out_ << text;
        return out_.finish();
    }

private:
    TextWriter out_;
};

int64_t microseconds(Nanoseconds time) { return time / 1000; }

class DataWriter {
public:
    DataWriter(const Profile& profile, Output& output) : profile_(profile), json_(output) {
        files_.intern(0);
        order_stacks();
    }

    Result<> write(Index metric, std::string_view link) {
        json_.object([&] {
            json_.key("link").text(link);
            json_.key("metric").integer(metric);
            write_recording();
            json_.key("stacks").object([&] {
                column("depth", depths_.size(), [&](size_t i) { return depths_[i]; });
                column("frame", depths_.size(), [&](size_t i) { return stack_frames_[i]; });
            });
            json_.key("frames").object([&] { write_frames(); });
            json_.key("functions").object([&] { write_functions(); });
            write_files();
            write_threads();
        });
        return json_.finish();
    }

private:
    /// As `unpack` in viewer/data.js reads it. Most of the time to open a page goes into its size.
    template <class ValueAt>
    void pack(size_t size, ValueAt value_at) {
        constexpr int64_t kBase = 26;
        // What JavaScript can still add up exactly.
        constexpr int64_t kLargest = int64_t{1} << 52;
        std::string text = format("[{},\"", size);
        int64_t last = 0;
        for (size_t i = 0; i < size; i++) {
            int64_t value = std::min<int64_t>(value_at(i), kLargest - 1);
            int64_t step = value - last;
            last = value;
            int64_t rest = step < 0 ? -2 * step - 1 : 2 * step;
            for (; rest >= kBase; rest /= kBase) text += static_cast<char>('A' + rest % kBase);
            text += static_cast<char>('a' + rest);
        }
        json_.literal(text + "\"]");
    }

    template <class ValueAt>
    void column(std::string_view key, size_t size, ValueAt value_at) {
        json_.key(key);
        pack(size, value_at);
    }

    /// Only what samples use is written, so nothing that a filter dropped stays in the page.
    void order_stacks() {
        std::vector<int64_t> uses(profile_.stacks.size());
        for (const Thread& thread : profile_.threads) {
            for (Index stack : thread.samples.stack) {
                if (stack != kNone) uses[stack]++;
            }
        }
        accumulate(profile_.stacks, uses);
        places_.resize(uses.size());
        Children(profile_.stacks).visit([&](Index stack, size_t depth) {
            if (uses[stack] == 0) return false;
            places_[stack] = next_index(depths_);
            depths_.push_back(static_cast<Index>(depth));
            stack_frames_.push_back(frames_.intern(profile_.stacks[stack].frame));
            return true;
        });
    }

    void write_recording() {
        SampleCounts counts = count_samples(profile_);
        json_.key("title").text(title_of(profile_));
        json_.key("samples").integer(static_cast<int64_t>(counts.all));
        json_.key("lost").number(counts.lost);
        json_.key("cut").integer(static_cast<int64_t>(counts.cut));
        Nanoseconds end = profile_.recording.duration;
        for (const Thread& thread : profile_.threads) {
            if (!thread.samples.time.empty()) end = std::max(end, thread.samples.time.back());
        }
        json_.key("duration").integer(has_times(profile_) ? microseconds(end) + 1 : 0);
        json_.key("categories")
            .array(kCategories.size() + profile_.languages.size(), [&](size_t i) {
                json_.text(i < kCategories.size() ? kCategories[i]
                                                  : profile_.languages[i - kCategories.size()]);
            });
        json_.key("metrics").array(profile_.metrics.size(), [&](size_t i) {
            json_.object([&] {
                json_.key("name").text(profile_.metrics[i].name);
                json_.key("unit").text(Metric::kUnitNames[raw(profile_.metrics[i].unit)]);
                std::vector<std::string> lines = summarize(profile_, static_cast<Index>(i));
                json_.key("summary").array(lines.size(), [&](size_t k) { json_.text(lines[k]); });
            });
        });
    }

    void write_frames() {
        auto of_frames = [&](std::string_view key, auto value_of) {
            column(key, frames_.size(), [&](size_t i) {
                return value_of(profile_.frames[frames_[static_cast<Index>(i)]]);
            });
        };
        of_frames("func", [&](const Frame& frame) { return functions_.intern(frame.function); });
        of_frames("file", [&](const Frame& frame) { return files_.intern(frame.file); });
        of_frames("line", [](const Frame& frame) { return frame.line; });
        of_frames("category", [](const Frame& frame) { return frame.category_row(); });
        of_frames("inlined", [](const Frame& frame) { return frame.inline_depth; });
    }

    void write_functions() {
        std::vector<Index> functions = functions_.release();
        json_.key("name").array(functions.size(), [&](size_t i) {
            json_.text(printable(profile_.function_name(functions[i])));
        });
        std::vector<std::string> brief = short_names(profile_);
        json_.key("brief").array(functions.size(),
                                 [&](size_t i) { json_.text(printable(brief[functions[i]])); });
        json_.key("library").array(functions.size(), [&](size_t i) {
            json_.text(printable(profile_.library_name(functions[i])));
        });
    }

    void write_files() {
        std::vector<Index> files = files_.release();
        json_.key("files").array(files.size(),
                                 [&](size_t i) { json_.text(profile_.strings[files[i]]); });
        json_.key("sources").object([&] {
            for (size_t i = 0; i < files.size(); i++) {
                if (auto source = profile_.sources.find(files[i]); source != profile_.sources.end())
                    json_.key(std::to_string(i)).text(source->second);
            }
        });
    }

    void write_threads() {
        Interned<Index> label_sets;
        Interned<Index> processes;
        label_sets.intern(0);
        std::vector<const Thread*> threads;
        for (const Thread& thread : profile_.threads) {
            if (!thread.samples.time.empty() || !thread.markers.empty()) threads.push_back(&thread);
        }
        json_.key("threads").array(threads.size(), [&](size_t i) {
            const Thread& thread = *threads[i];
            json_.object([&] {
                json_.key("title").text(printable(title_of(thread)));
                json_.key("process").integer(processes.intern(thread.process));
                write_samples(thread.samples, label_sets);
                json_.key("markers").array(thread.markers.size(),
                                           [&](size_t k) { write_marker(thread.markers[k]); });
            });
        });
        json_.key("processes").array(processes.size(), [&](size_t i) {
            json_.text(printable(title_of(profile_.processes[processes[static_cast<Index>(i)]])));
        });
        json_.key("heaps").array(processes.size(), [&](size_t i) {
            const Process& process = profile_.processes[processes[static_cast<Index>(i)]];
            std::vector<HeapSize> sizes = process.heap_sizes;
            if (process.end && !sizes.empty())
                sizes.push_back({std::max(*process.end, sizes.back().time), 0});
            json_.object([&] {
                column("time", sizes.size(), [&](size_t k) { return microseconds(sizes[k].time); });
                column("bytes", sizes.size(), [&](size_t k) { return sizes[k].bytes; });
            });
        });
        json_.key("labelSets").array(label_sets.size(), [&](size_t i) {
            auto labels =
                journal::split_labels(profile_.label_sets[label_sets[static_cast<Index>(i)]]);
            json_.array(labels.size(), [&](size_t k) {
                json_.array(2, [&](size_t part) {
                    json_.text(part == 0 ? labels[k].key : labels[k].value);
                });
            });
        });
    }

    void write_samples(const Samples& samples, Interned<Index>& label_sets) {
        size_t size = samples.time.size();
        column("time", size, [&](size_t i) { return microseconds(samples.time[i]); });
        column("stack", size, [&](size_t i) {
            return samples.stack[i] == kNone ? int64_t{-1} : places_[samples.stack[i]];
        });
        column("labels", samples.labels.size(),
               [&](size_t i) { return label_sets.intern(samples.labels[i]); });
        json_.key("values").array(samples.values.size(), [&](size_t metric) {
            pack(size, [&](size_t i) { return samples.values[metric][i]; });
        });
    }

    void write_marker(const Marker& marker) {
        json_.array(1, [&](size_t) {
            json_.integer(microseconds(marker.start));
            json_.optional(marker.end ? std::optional(microseconds(*marker.end)) : std::nullopt);
            json_.text(profile_.strings[marker.name]);
            json_.text(profile_.strings[marker.text]);
        });
    }

    const Profile& profile_;
    JsonWriter json_;
    /// Where each of the profile's stacks is in the two columns that follow.
    std::vector<Index> places_;
    std::vector<Index> depths_;
    std::vector<Index> stack_frames_;
    /// The profile's rows, in the order of the page's.
    Interned<Index> frames_;
    Interned<Index> functions_;
    Interned<Index> files_;
};

}  // namespace

Result<> write_viewer(const Profile& profile, Index metric, std::string_view link, Output& output) {
    std::string_view page = as_text(kPage);
    size_t place = page.find(kPlaceOfData);
    SONDE_TRY(output.write(as_bytes(page.substr(0, place))));
    SONDE_TRY(output.write(as_bytes(R"(<script type="application/json" id="data">)")));
    ScriptContent content(output);
    SONDE_TRY(DataWriter(profile, content).write(metric, link));
    SONDE_TRY(output.write(as_bytes("</script>")));
    return output.write(as_bytes(page.substr(place + kPlaceOfData.size())));
}

}  // namespace sonde::formats
