#include "export/part.hpp"

#include <protozero/pbf_builder.hpp>
#include <protozero/pbf_message.hpp>

#include "base/gzip.hpp"
#include "formats/pprof/schema.hpp"

namespace sonde::exporter {
namespace {

using namespace formats::pprof;
using protozero::pbf_builder;

// The comment is this line with the stride in milliseconds, and then a line KEY=VALUE for each
// label.
constexpr std::string_view kSeriesPrefix = "#sonde series ";

Result<Series> read_series(Bytes plain) {
    Series series;
    std::vector<std::string_view> texts;
    uint64_t comment = 0;
    protozero::pbf_message<ProfileField> message(as_text(plain).data(), plain.size());
    auto amount = [&] { return profile::bounded(message.get_int64()); };
    while (message.next()) {
        bool is_number = message.wire_type() == protozero::pbf_wire_type::varint;
        if (message.tag() == ProfileField::kString &&
            message.wire_type() == protozero::pbf_wire_type::length_delimited) {
            protozero::data_view text = message.get_view();
            texts.emplace_back(text.data(), text.size());
        } else if (is_number && message.tag() == ProfileField::kTime) {
            series.time = amount();
        } else if (is_number && message.tag() == ProfileField::kDuration) {
            series.duration = amount();
        } else if (is_number && message.tag() == ProfileField::kComment && comment == 0) {
            comment = message.get_uint64();
        } else {
            message.skip();
        }
    }
    std::string_view lines = comment < texts.size() ? texts[comment] : "";
    if (!lines.starts_with(kSeriesPrefix)) return fail("it has no labels");
    lines.remove_prefix(kSeriesPrefix.size());
    series.stride *= static_cast<Nanoseconds>(
        std::clamp<uint64_t>(parse_number(take_until(lines, '\n')).value_or(0), 1, 1 << 20));
    while (!lines.empty()) {
        std::string_view line = take_until(lines, '\n');
        std::string key(take_until(line, '='));
        series.labels[key] = line;
    }
    return series;
}

}  // namespace

Result<OpenedPart> open_part(Bytes bytes) {
    OpenedPart part;
    MemoryInput input(bytes);
    SONDE_TRY(read_gzip(input, [&](Input& plain) -> Result<> {
        SONDE_ASSIGN(part.plain, read_up_to(plain, kGiB));
        return {};
    }));
    try {
        SONDE_ASSIGN(part.series, read_series(part.plain));
    } catch (const protozero::exception&) {
        return fail("it is no pprof file");
    }
    return part;
}

PartWriter::PartWriter(const profile::Profile& profile, const Kind& kind, uint64_t size)
    : profile_(profile), size_(size) {
    text_id("");
    for (const auto& [metric, name] : kind.columns)
        write_type(raw(ProfileField::kSampleType), name, profile.metrics[metric].unit);
    write_type(raw(ProfileField::kPeriodType), kind.period_type, kind.period_unit);
    pbf_builder<ProfileField> outer(message_);
    outer.add_int64(ProfileField::kPeriod, kind.period);
    // It tells readers to look for no binaries.
    pbf_builder<MappingField> mapping(outer, ProfileField::kMapping);
    mapping.add_uint32(MappingField::kId, 1);
    for (auto field :
         {MappingField::kHasFunctions, MappingField::kHasFiles, MappingField::kHasLines})
        mapping.add_bool(field, true);
}

uint32_t PartWriter::text_id(std::string_view text) {
    Index id = texts_.intern(text);
    if (id == text_count_) {
        text_count_++;
        pbf_builder<ProfileField>(message_).add_string(ProfileField::kString, valid_utf8(text));
    }
    return id;
}

void PartWriter::write_type(uint32_t field, std::string_view type, profile::Metric::Unit unit) {
    uint32_t type_id = text_id(type);
    uint32_t unit_id = text_id(profile::Metric::kUnitNames[raw(unit)]);
    pbf_builder<ProfileField> outer(message_);
    pbf_builder<ValueTypeField> message(outer, static_cast<ProfileField>(field));
    message.add_uint32(ValueTypeField::kType, type_id);
    message.add_uint32(ValueTypeField::kUnit, unit_id);
}

uint32_t PartWriter::location_id(std::string_view name, std::string_view file, uint32_t line) {
    uint32_t name_id = text_id(name);
    uint32_t file_id = text_id(file);
    pbf_builder<ProfileField> outer(message_);
    Index known = functions_.size();
    Index function = functions_.intern({name_id, file_id});
    if (function == known) {
        pbf_builder<FunctionField> message(outer, ProfileField::kFunction);
        message.add_uint32(FunctionField::kId, function + 1);
        message.add_uint32(FunctionField::kName, name_id);
        message.add_uint32(FunctionField::kFile, file_id);
    }
    known = locations_.size();
    Index location = locations_.intern({function, line});
    if (location == known) {
        pbf_builder<LocationField> message(outer, ProfileField::kLocation);
        message.add_uint32(LocationField::kId, location + 1);
        message.add_uint32(LocationField::kMapping, 1);
        pbf_builder<LineField> inner(message, LocationField::kLine);
        inner.add_uint32(LineField::kFunction, function + 1);
        inner.add_uint32(LineField::kLine, line);
    }
    return location + 1;
}

bool PartWriter::add(Index stack, const Labels& labels, std::span<const int64_t> values) {
    if (sample_count_ == kMaxSamples) return false;
    std::pair before(message_.size(), text_count_);
    std::vector<uint32_t> ids;
    if (stack == kNone) ids.push_back(location_id("[no stack]", "", 0));
    for (; stack != kNone; stack = profile_.stacks[stack].parent) {
        // The server would drop the leaves, and give their time to a caller.
        if (ids.size() + 1 == kMaxDepth && profile_.stacks[stack].parent != kNone) {
            ids.push_back(location_id(format("{}too many frames]", profile::kCutPrefix), "", 0));
            break;
        }
        const profile::Frame& frame = profile_.frames[profile_.stacks[stack].frame];
        uint32_t& id = location_of_frame_[profile_.stacks[stack].frame];
        if (id == 0)
            id = location_id(profile_.function_name(frame.function), profile_.strings[frame.file],
                             frame.line);
        ids.push_back(id);
    }
    std::vector<std::pair<uint32_t, uint32_t>> label_ids;
    for (const auto& [key, value] : labels) {
        uint32_t key_id = text_id(key);
        label_ids.emplace_back(key_id, text_id(value));
    }
    {
        pbf_builder<ProfileField> outer(message_);
        pbf_builder<SampleField> sample(outer, ProfileField::kSample);
        sample.add_packed_uint32(SampleField::kLocation, ids.begin(), ids.end());
        sample.add_packed_int64(SampleField::kValue, values.begin(), values.end());
        for (auto [key, value] : label_ids) {
            pbf_builder<LabelField> label(sample, SampleField::kLabel);
            label.add_uint32(LabelField::kKey, key);
            label.add_uint32(LabelField::kText, value);
        }
    }
    if (sample_count_++ == 0 || message_.size() <= size_) return true;
    message_.resize(before.first);
    text_count_ = before.second;
    return false;
}

Result<Part> PartWriter::finish(const Series& series, std::span<const std::string> comments) {
    std::string comment = format("{}{}", kSeriesPrefix, series.stride / kMillisecond);
    for (const auto& [key, value] : series.labels) comment += format("\n{}={}", key, value);
    pbf_builder<ProfileField> outer(message_);
    outer.add_string(ProfileField::kString, comment);
    outer.add_uint32(ProfileField::kComment, text_count_);
    for (const std::string& other : comments) {
        outer.add_string(ProfileField::kString, valid_utf8(other));
        outer.add_uint32(ProfileField::kComment, ++text_count_);
    }
    outer.add_int64(ProfileField::kTime, series.time);
    outer.add_int64(ProfileField::kDuration, series.duration);
    MemoryOutput output;
    SONDE_TRY(write_gzip(output, [&](Output& into) { return into.write(as_bytes(message_)); }));
    return Part{series.time, std::move(output.bytes)};
}

}  // namespace sonde::exporter
