#include "formats/catalog/catalog.hpp"

#include <algorithm>

#include "base/gzip.hpp"
#include "base/replacement.hpp"
#include "formats/collapsed/collapsed.hpp"
#include "formats/firefox/firefox.hpp"
#include "formats/pprof/pprof.hpp"
#include "trace/journal.hpp"

namespace sonde::formats {
namespace {

using profile::Profile;

template <Result<> (*Write)(const Profile&, Index, Output&)>
Result<> with_metric(const Profile& profile, const TextOptions& options, Output& output) {
    return Write(profile, options.metric, output);
}

constexpr std::array kFormats{
    Format{"top", ".txt", write_top, true},
    Format{"tree", "", write_tree},
    Format{"callers", "", write_callers, true},
    Format{"lines", "", write_lines, true},
    Format{"labels", "", write_labels, true},
    Format{"processes", "", write_processes},
    Format{"threads", "", write_threads},
    Format{"collapsed", ".folded", with_metric<write_collapsed>},
    Format{"firefox", ".json", with_metric<write_firefox>},
    Format{"pprof", ".pb", with_metric<write_pprof>},
};

constexpr size_t kHeadSize = 4096;

Result<Loaded> load_journal(Input& input) {
    profile::Builder builder;
    SONDE_ASSIGN(trace::JournalEnd end, trace::read_journal(input, builder));
    SONDE_ASSIGN(profile::RawProfile raw_profile, builder.finish());
    std::vector<std::string>& warnings = raw_profile.profile.recording.warnings;
    if (end.torn) {
        warnings.push_back(
            format("the journal is truncated or damaged after byte {}; the rest is dropped",
                   with_commas(end.good_bytes)));
    } else if (!end.finished) {
        warnings.emplace_back(
            "the recording was cut short or is still running, so its last moments may be missing");
    }
    return Loaded(std::move(raw_profile));
}

Result<Loaded> load_plain(PeekedInput& input, std::string_view head) {
    if (head.empty()) return fail("the file is empty");
    if (head.starts_with(trace::kJournalMagic)) return load_journal(input);
    if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))
        return fail("it is UTF-16 text. Save it as UTF-8");
    // Before JSON: a first message of 123 bytes would read as a line end and a brace.
    if (looks_like_pprof(as_bytes(head))) {
        SONDE_ASSIGN(Profile profile, read_pprof(input));
        return Loaded(std::move(profile));
    }
    if (size_t start = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
        start < head.size() && head[start] == '{') {
        SONDE_ASSIGN(Profile profile, read_firefox(input));
        return Loaded(std::move(profile));
    }
    return fail(
        "it is not a profile that Sonde reads: a Sonde journal, pprof, or the Firefox Profiler's "
        "JSON");
}

}  // namespace

std::span<const Format> all_formats() { return kFormats; }

const Format* format_named(std::string_view name) {
    const auto* found = std::ranges::find(kFormats, name, &Format::name);
    return found == kFormats.end() ? nullptr : found;
}

const Format* format_for(std::string_view path) {
    if (path.ends_with(kGzipEnding)) path.remove_suffix(kGzipEnding.size());
    // That ending is another format's, and a file must not change its meaning between releases.
    if (path.ends_with(".speedscope.json")) return nullptr;
    const auto* found = std::ranges::find_if(kFormats, [&](const Format& format) {
        return !format.ending.empty() && path.ends_with(format.ending);
    });
    return found == kFormats.end() ? nullptr : found;
}

std::string known_endings() {
    std::string endings;
    for (const Format& format : kFormats) {
        if (!format.ending.empty())
            endings += sonde::format("{}{}[.gz]", endings.empty() ? "" : ", ", format.ending);
    }
    return endings;
}

Result<> save(const Profile& profile, const Format& format, const TextOptions& options,
              const std::string& path) {
    return save_as(path, [&](Output& output) { return format.write(profile, options, output); });
}

Result<> save_as(const std::string& path, const std::function<Result<>(Output&)>& write) {
    return replace_file(path, Durability::kSynced, [&](Output& file) {
        return path.ends_with(kGzipEnding) ? write_gzip(file, write) : write(file);
    });
}

Result<Loaded> load(Input& input) {
    PeekedInput outer(input);
    SONDE_ASSIGN(Bytes head, outer.peek(kHeadSize));
    if (!is_gzip(head)) return load_plain(outer, as_text(head));
    Loaded loaded;
    SONDE_TRY(read_gzip(outer, [&](Input& content) -> Result<> {
        PeekedInput inner(content);
        SONDE_ASSIGN(Bytes inner_head, inner.peek(kHeadSize));
        SONDE_ASSIGN(loaded, load_plain(inner, as_text(inner_head)));
        return {};
    }));
    return loaded;
}

}  // namespace sonde::formats
