#include "export/part.hpp"

#include <protozero/pbf_message.hpp>

#include "base/gzip.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/pprof/schema.hpp"

namespace sonde::exporter {
namespace {

using namespace formats::pprof;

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

Result<> write_plain(const profile::Profile& content, const Series& series, Output& output) {
    std::string comment = format("{}{}", kSeriesPrefix, series.stride / kMillisecond);
    for (const auto& [key, value] : series.labels) comment += format("\n{}={}", key, value);
    return formats::write_pprof_upload(content, comment, output);
}

struct ByteCounter final : Output {
    Result<> write(Bytes bytes) override {
        count += bytes.size();
        return {};
    }
    uint64_t count = 0;
};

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

Result<Part> write_part(const profile::Profile& content, const Series& series) {
    MemoryOutput output;
    SONDE_TRY(write_gzip(output, [&](Output& into) { return write_plain(content, series, into); }));
    return Part{series.time, std::move(output.bytes)};
}

Result<uint64_t> measure_part(const profile::Profile& content, const Series& series) {
    ByteCounter counter;
    SONDE_TRY(write_plain(content, series, counter));
    return counter.count;
}

}  // namespace sonde::exporter
