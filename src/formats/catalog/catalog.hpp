#pragma once

#include <functional>

#include "formats/text/text.hpp"
#include "journal/journal.hpp"
#include "profile/building/builder.hpp"

/// Every format by name, by file ending and by content.
namespace sonde::formats {

struct Format {
    std::string_view name;
    /// Empty for a report that has no kind of file.
    std::string_view ending;

    Result<> (*write)(const profile::Profile&, const TextOptions&, Output&) = nullptr;
    /// Groups get a table each, where other formats give them a root frame each.
    bool has_sections = false;
};

using journal::kJournalEnding;
constexpr std::string_view kGzipEnding = ".gz";

std::span<const Format> all_formats();
/// Null if there is none.
const Format* format_named(std::string_view name);
/// Those that libsonde writes. It links no other writer, to stay small.
std::span<const Format> library_formats();
/// By its ending, which ".gz" may follow. Null if there is none.
const Format* format_for(std::string_view path, std::span<const Format> formats = all_formats());
/// For messages.
std::string known_endings(std::span<const Format> formats = all_formats());

/// Gives `output` what `write` produces, compressed if `path` ends in ".gz".
Result<> write_as(std::string_view path, Output& output,
                  const std::function<Result<>(Output&)>& write);

/// A journal's frames still need their names.
using Loaded = std::variant<profile::Profile, profile::RawProfile>;

/// Reads another tool's raw trace. That takes the binaries, and libsonde is to hold none of it, so
/// the caller brings these.
struct TraceReader {
    bool (*recognizes)(std::string_view head) = nullptr;
    std::function<Result<profile::RawProfile>(Input&)> read;
};

/// The profile of a journal that was read into `builder`. It has a warning if the end is missing.
Result<profile::RawProfile> finish_journal(profile::Builder& builder, journal::JournalEnd end);

/// Reads any supported format, compressed or not, recognised by content.
Result<Loaded> load(Input& input, std::span<const TraceReader> traces = {});

}  // namespace sonde::formats
