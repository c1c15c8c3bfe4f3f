#pragma once

#include "export/options.hpp"
#include "profile/profile.hpp"

namespace sonde::exporter {

/// What a part says about itself, in its first comment.
struct Series {
    /// Among them is __name__, the kind of profile.
    Labels labels;
    /// Since 1970.
    Nanoseconds time = 0;
    Nanoseconds duration = 0;
    /// Of two profiles with the same labels and millisecond, the server keeps one. So the parts of
    /// a profile get times of their own, and `time` plus any multiple of this is free for this
    /// part's parts.
    Nanoseconds stride = kMillisecond;
};

constexpr std::string_view kPartEnding = ".part.pb.gz";

/// A gzipped pprof file that one request can carry.
struct Part {
    Nanoseconds time = 0;
    Buffer bytes;
};

struct OpenedPart {
    Series series;
    /// The pprof without its compression.
    Buffer plain;
};
Result<OpenedPart> open_part(Bytes bytes);

/// The metrics that go to the server together, under its names for them.
struct Kind {
    std::string name;
    std::vector<std::pair<Index, std::string>> columns;
    std::string period_type;
    profile::Metric::Unit period_unit = profile::Metric::Unit::kCount;
    int64_t period = 1;
};

/// Writes one part. Unlike the writer of whole profiles, it knows its size after each sample, and
/// holds only what its samples use.
class PartWriter {
public:
    // The server's default limits.
    static constexpr size_t kMaxSamples = 16'000;
    static constexpr size_t kMaxDepth = 1000;

    PartWriter(const profile::Profile& profile, const Kind& kind, uint64_t size);

    /// False if it is full, and then nothing more may be added. The first sample always fits.
    bool add(Index stack, const Labels& labels, std::span<const int64_t> values);
    /// `comments` follow the one about the series.
    Result<Part> finish(const Series& series, std::span<const std::string> comments);

private:
    uint32_t text_id(std::string_view text);
    uint32_t location_id(std::string_view name, std::string_view file, uint32_t line);
    void write_type(uint32_t field, std::string_view type, profile::Metric::Unit unit);

    const profile::Profile& profile_;
    uint64_t size_;
    std::string message_;
    size_t sample_count_ = 0;
    /// Of the strings, those that `message_` holds.
    Index text_count_ = 0;
    Interned<std::string, std::string_view> texts_;
    Interned<std::pair<Index, Index>> functions_;
    Interned<std::pair<Index, uint32_t>> locations_;
    HashMap<Index, uint32_t> location_of_frame_;
};

}  // namespace sonde::exporter
