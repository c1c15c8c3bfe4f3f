#pragma once

#include "export/options.hpp"
#include "profile/profile.hpp"

namespace sonde::exporter {

/// What a part says about itself, in its first comment.
struct Series {
    /// They include __name__, which is the kind of profile.
    Labels labels;
    /// Since 1970.
    Nanoseconds time = 0;
    Nanoseconds duration = 0;
    /// Of two profiles with the same labels and millisecond, the server keeps one. So each part of
    /// a profile gets a time of its own. If this part is split again, its pieces may use `time`
    /// plus any multiple of the stride.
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

/// `content` is an excerpt (see excerpt.hpp) with the time and duration of `series`.
Result<Part> write_part(const profile::Profile& content, const Series& series);
/// The size of that part before compression.
Result<uint64_t> measure_part(const profile::Profile& content, const Series& series);

}  // namespace sonde::exporter
