#include <algorithm>
#include <numeric>
#include <protozero/pbf_builder.hpp>

#include "formats/pprof/comments.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/pprof/schema.hpp"
#include "journal/labels.hpp"
#include "profile/heap.hpp"
#include "profile/namesakes.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::formats {
namespace {

using namespace profile;
using namespace pprof;
using protozero::pbf_builder;

bool is_program(const Library& library) {
    if (library.is_pe_or_mach_o()) {
        // On macOS, only frameworks and programs have no ending.
        std::string_view name = object::file_name(library.path);
        return to_upper(name).ends_with(".EXE") ||
               (name.find('.') == std::string_view::npos && name != "dyld" &&
                library.path.find(".framework/") == std::string::npos);
    }
    return library.kind == journal::ModuleKind::kBinary && library.path.starts_with('/') &&
           base_name(library.path).find(".so") == std::string_view::npos;
}

class Writer {
public:
    Writer(const Profile& profile, bool counts_samples, Output& output)
        : profile_(profile), out_(output) {
        // pprof takes the first mapping for the program.
        order_.resize(profile.libraries.size());
        std::iota(order_.begin(), order_.end(), 0);
        std::ranges::sort(order_, {},
                          [&](Index i) { return std::pair(!is_program(profile.libraries[i]), i); });
        mapping_ids_.resize(order_.size());
        for (size_t i = 0; i < order_.size(); i++) mapping_ids_[order_[i]] = i + 1;
        find_locations();
        choose_columns(counts_samples);
    }

    Result<> write(Index metric, std::string_view first_comment = {}) {
        for (Index column : columns_)
            write_type(ProfileField::kSampleType,
                       column != kNone
                           ? profile_.metrics[column]
                           : Metric{std::string(kSampleCount), 1, Metric::Unit::kCount});
        for (const Thread& thread : profile_.threads) write_samples(thread);
        write_mappings();
        write_locations_and_functions();
        Metric period = profile_.metrics[metric];
        if (is_heap_metric(period))
            period = {std::string(kHeapPeriod),
                      static_cast<int64_t>(profile_.recording.heap_interval), Metric::Unit::kBytes};
        write_type(ProfileField::kPeriodType, period);
        emit([&](auto& message) {
            message.add_int64(ProfileField::kTime, profile_.recording.wall_start);
            message.add_int64(ProfileField::kDuration, profile_.recording.duration);
            message.add_int64(ProfileField::kPeriod, period.interval);
            message.add_uint32(ProfileField::kDefaultSampleType,
                               type_name(profile_.metrics[metric]));
            if (!first_comment.empty())
                message.add_uint32(ProfileField::kComment, strings_.intern(first_comment));
            for (const std::string& comment : write_comments(profile_, mapping_ids_))
                message.add_uint32(ProfileField::kComment, strings_.intern(comment));
        });
        for (const std::string& text : strings_)
            emit([&](auto& message) {
                message.add_string(ProfileField::kString, valid_utf8(text));
            });
        return out_.finish();
    }

private:
    /// Writes fields of the outermost message, which has no length and so can be streamed.
    template <class Fill>
    void emit(Fill fill) {
        pending_.clear();
        pbf_builder<ProfileField> message(pending_);
        fill(message);
        out_ << pending_;
    }

    template <class Field, class Fill>
    void emit_message(ProfileField field, Fill fill) {
        emit([&](auto& outer) {
            pbf_builder<Field> message(outer, field);
            fill(message);
        });
    }

    void choose_columns(bool counts_samples) {
        for (auto [name, theirs] : kMetricNames) {
            if (Index metric = profile_.metric_named(name); metric != kNone)
                columns_.push_back(metric);
        }
        if (counts_samples && std::ranges::any_of(profile_.metrics, [](const Metric& metric) {
                return !is_heap_metric(metric) && metric.name != kSampleCount;
            }))
            columns_.push_back(kNone);
        for (Index metric = 0; metric < profile_.metrics.size(); metric++) {
            if (!is_heap_metric(profile_.metrics[metric])) columns_.push_back(metric);
        }
    }

    Index type_name(const Metric& metric) {
        auto known = std::ranges::find_if(kMetricNames,
                                          [&](auto names) { return names.first == metric.name; });
        return strings_.intern(known != kMetricNames.end() ? known->second : metric.name);
    }

    void write_type(ProfileField field, const Metric& metric) {
        emit_message<ValueTypeField>(field, [&](auto& type) {
            type.add_uint32(ValueTypeField::kType, type_name(metric));
            type.add_uint32(ValueTypeField::kUnit,
                            strings_.intern(Metric::kUnitNames[raw(metric.unit)]));
        });
    }

    /// A location is a frame together with those that it was inlined into.
    void find_locations() {
        for (const Stack& stack : profile_.stacks) {
            bool inlined = stack.parent != kNone && profile_.frames[stack.frame].inline_depth != 0;
            location_of_.push_back(
                locations_.intern({inlined ? location_of_[stack.parent] : kNone, stack.frame}));
            caller_of_.push_back(inlined ? caller_of_[stack.parent] : stack.parent);
        }
        location_used_.resize(locations_.size());
    }

    void write_samples(const Thread& thread) {
        const Samples& samples = thread.samples;
        size_t width = columns_.size();
        // Samples of different events stay apart, so that each event keeps its number of them.
        bool keeps_apart = has_several_events(profile_);
        HeapColumns heap(profile_);
        Interned<std::tuple<Index, Index, uint64_t>> keys;
        std::vector<int64_t> sums;
        for (size_t row = 0; row < samples.stack.size(); row++) {
            // A group that was freed in this period, and came from an earlier one, has no values.
            if (!samples.frees_at(row).empty() && heap.at(samples, row) == HeapValues{}) continue;
            uint64_t events = 0;
            for (size_t metric = 0; keeps_apart && metric < samples.values.size(); metric++)
                events = events << 1 | (samples.values[metric][row] != 0 ? 1 : 0);
            size_t at = keys.intern({samples.stack[row], samples.labels_at(row), events}) * width;
            sums.resize(keys.size() * width);
            for (Index column : columns_)
                sums[at++] += column != kNone ? samples.values[column][row]
                              : is_blocking_row(blocking_, samples, row)
                                  ? 0
                                  : static_cast<int64_t>(samples.count_at(row));
        }
        std::vector<uint32_t> ids;
        for (Index key = 0; key < keys.size(); key++) {
            ids.clear();
            for (Index stack = std::get<0>(keys[key]); stack != kNone; stack = caller_of_[stack]) {
                location_used_[location_of_[stack]] = true;
                ids.push_back(location_of_[stack] + 1);
            }
            auto values = std::span(sums).subspan(key * width, width);
            emit_message<SampleField>(ProfileField::kSample, [&](auto& sample) {
                sample.add_packed_uint32(SampleField::kLocation, ids.begin(), ids.end());
                sample.add_packed_int64(SampleField::kValue, values.begin(), values.end());
                write_labels(sample, thread, std::get<1>(keys[key]));
            });
        }
    }

    void write_labels(pbf_builder<SampleField>& sample, const Thread& thread, Index set) {
        const Process& process = profile_.processes[thread.process];
        std::string pid = process.pid == 0 ? "" : std::to_string(process.pid);
        std::string tid = thread.tid == 0 ? "" : std::to_string(thread.tid);
        std::vector<journal::Label> labels{{kPidLabel, pid},
                                           {kProcessLabel, process.name},
                                           {kTidLabel, tid},
                                           {kThreadLabel, thread.name}};
        auto owner = static_cast<ptrdiff_t>(labels.size());
        for (journal::Label label : journal::split_labels(profile_.label_sets[set])) {
            // pprof would count a sample once for each value of a key.
            auto same = std::ranges::find(labels.begin(), labels.begin() + owner, label.key,
                                          &journal::Label::key);
            (same != labels.begin() + owner ? *same : labels.emplace_back()) = label;
        }
        for (journal::Label label : labels) {
            if (label.value.empty()) continue;
            pbf_builder<LabelField> message(sample, SampleField::kLabel);
            message.add_uint32(LabelField::kKey, strings_.intern(label.key));
            message.add_uint32(LabelField::kText, strings_.intern(label.value));
        }
    }

    /// Code without a file keeps its run-time addresses.
    uint64_t base_of(Index library) const {
        bool has_file = profile_.libraries[library].kind != journal::ModuleKind::kAnonymous;
        return has_file ? mapping_ids_[library] * kLibrarySpacing : 0;
    }

    void write_mappings() {
        std::vector<bool> has_lines(order_.size());
        for (const Frame& frame : profile_.frames) {
            Index library = profile_.functions[frame.function].library;
            if (library != kNone && frame.line != 0) has_lines[library] = true;
        }
        for (Index i : order_) {
            const Library& library = profile_.libraries[i];
            emit_message<MappingField>(ProfileField::kMapping, [&](auto& mapping) {
                // With an offset of 0, an address minus the start is then its place in the file.
                mapping.add_uint64(MappingField::kId, mapping_ids_[i]);
                mapping.add_uint64(MappingField::kStart, base_of(i) + library.code_shift);
                mapping.add_uint64(MappingField::kLimit, base_of(i) == 0
                                                             ? uint64_t{INT64_MAX}
                                                             : base_of(i) + kLibrarySpacing - 1);
                mapping.add_uint32(MappingField::kFile, strings_.intern(library.path));
                mapping.add_uint32(MappingField::kBuildId,
                                   strings_.intern(to_hex(library.identity.build_id)));
                mapping.add_bool(MappingField::kHasFunctions, true);
                for (auto field : {MappingField::kHasFiles, MappingField::kHasLines,
                                   MappingField::kHasInlineFrames})
                    mapping.add_bool(field, has_lines[i]);
            });
        }
    }

    void write_locations_and_functions() {
        // pprof has a file for each function, not for each line.
        Interned<std::pair<Index, Index>> functions;
        for (Index i = 0; i < locations_.size(); i++) {
            if (!location_used_[i]) continue;
            emit_message<LocationField>(ProfileField::kLocation, [&](auto& location) {
                const Frame& leaf = profile_.frames[locations_[i].frame];
                Index library = profile_.functions[leaf.function].library;
                location.add_uint32(LocationField::kId, i + 1);
                if (library != kNone)
                    location.add_uint64(LocationField::kMapping, mapping_ids_[library]);
                if (library != kNone && leaf.address != Frame::kNoAddress)
                    location.add_uint64(LocationField::kAddress,
                                        base_of(library) + raw(leaf.address));
                for (Index level = i; level != kNone; level = locations_[level].parent) {
                    const Frame& frame = profile_.frames[locations_[level].frame];
                    pbf_builder<LineField> line(location, LocationField::kLine);
                    line.add_uint32(LineField::kFunction,
                                    functions.intern({frame.function, frame.file}) + 1);
                    line.add_uint32(LineField::kLine, frame.line);
                }
            });
        }
        std::vector<std::string> names = names_across_libraries(profile_);
        for (Index i = 0; i < functions.size(); i++) {
            emit_message<FunctionField>(ProfileField::kFunction, [&](auto& function) {
                const std::string& name = names[functions[i].first];
                const std::string& plain = profile_.function_name(functions[i].first);
                function.add_uint32(FunctionField::kId, i + 1);
                function.add_uint32(FunctionField::kName, strings_.intern(name));
                // Where the two are equal, pprof drops the parameters and so merges overloads.
                if (plain != name)
                    function.add_uint32(FunctionField::kSystemName, strings_.intern(plain));
                function.add_uint32(FunctionField::kFile,
                                    strings_.intern(profile_.strings[functions[i].second]));
            });
        }
    }

    const Profile& profile_;
    TextWriter out_;
    std::string pending_;
    StringTable strings_;
    Index blocking_ = profile_.metric_named("blocking");
    /// The metrics in the order of the sample types; kNone for the count of samples.
    std::vector<Index> columns_;
    std::vector<Index> order_;
    std::vector<uint64_t> mapping_ids_;
    /// Here `parent` is the location that the frame was inlined into.
    Interned<Stack> locations_;
    std::vector<bool> location_used_;
    /// These go beside the stacks.
    std::vector<Index> location_of_;
    std::vector<Index> caller_of_;
};

}  // namespace

Result<> write_pprof(const Profile& profile, Index metric, Output& output) {
    return Writer(profile, true, output).write(metric);
}

Result<> write_pprof_upload(const Profile& profile, std::string_view first_comment,
                            Output& output) {
    return Writer(profile, false, output).write(next_index(profile.metrics) - 1, first_comment);
}

}  // namespace sonde::formats
