#include "formats/catalog/catalog.hpp"

#include <algorithm>

#include "base/gzip.hpp"
#include "formats/callgrind/callgrind.hpp"
#include "formats/collapsed/collapsed.hpp"
#include "formats/firefox/firefox.hpp"
#include "formats/html/html.hpp"
#include "formats/jemalloc/jemalloc.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/speedscope/speedscope.hpp"
#include "formats/svg/svg.hpp"
#include "journal/journal.hpp"

namespace sonde::formats {
namespace {

using profile::Profile;

template <Result<> (*Write)(const Profile&, Index, Output&)>
Result<> with_metric(const Profile& profile, const TextOptions& options, Output& output) {
    return Write(profile, options.metric, output);
}

constexpr Format kTop{"top", ".txt", write_top, true};
constexpr Format kCollapsed{"collapsed", ".folded", with_metric<write_collapsed>};
constexpr Format kFirefox{"firefox", ".json", with_metric<write_firefox>};
constexpr Format kPprof{"pprof", ".pb", with_metric<write_pprof>};
constexpr Format kJemalloc{"heap", ".heap", with_metric<write_jemalloc>};
constexpr std::string_view kSpeedscopeEnding = ".speedscope.json";

constexpr std::array kLibraryFormats{kTop, kCollapsed, kFirefox, kPprof, kJemalloc};
constexpr std::array kFormats{
    kTop,
    Format{"tree", "", write_tree},
    Format{"callers", "", write_callers, true},
    Format{"lines", "", write_lines, true},
    Format{"labels", "", write_labels, true},
    Format{"processes", "", write_processes},
    Format{"threads", "", write_threads},
    Format{"json", "", write_json_report},
    Format{"html", ".html", with_metric<write_html>},
    Format{"svg", ".svg", write_svg},
    Format{"callgrind", ".callgrind", with_metric<write_callgrind>},
    Format{"speedscope", kSpeedscopeEnding, with_metric<write_speedscope>},
    kCollapsed,
    kFirefox,
    kPprof,
    kJemalloc,
};

constexpr size_t kHeadSize = 64 * kKiB;

Result<Loaded> load_journal(Input& input) {
    profile::Builder builder;
    SONDE_ASSIGN(journal::JournalEnd end, journal::read_journal(input, builder));
    SONDE_ASSIGN(profile::RawProfile raw_profile, finish_journal(builder, end));
    return Loaded(std::move(raw_profile));
}

Result<Loaded> load_plain(PeekedInput& input, std::string_view head,
                          std::span<const TraceReader> traces) {
    if (head.empty()) return fail("the file is empty");
    for (const TraceReader& trace : traces) {
        if (!trace.recognizes(head)) continue;
        SONDE_ASSIGN(profile::RawProfile raw_profile, trace.read(input));
        return Loaded(std::move(raw_profile));
    }
    if (head.starts_with(journal::kJournalMagic)) return load_journal(input);
    if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff"))
        return fail("it is UTF-16 text. Save it as UTF-8");
    if (head.starts_with("# callgrind format"))
        return fail("Sonde writes callgrind's format, but does not read it");
    size_t start = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
    size_t next = head.find_first_not_of(" \t\r\n", start + 1);
    bool opens_brace = start < head.size() && head[start] == '{';
    // A stack can start with a brace, as PHP's {main} does.
    bool is_json = opens_brace && (next >= head.size() || head[next] == '"');
    // pprof comes before JSON: a first message of 123 bytes would read as a line end and a brace.
    bool is_heap = start < head.size() && head.substr(start).starts_with(kHeapMagic);
    auto read = is_heap                                                           ? read_jemalloc
                : looks_like_pprof(as_bytes(head))                                ? read_pprof
                : !is_json && looks_like_collapsed(head, head.size() < kHeadSize) ? read_collapsed
                : opens_brace                                                     ? read_firefox
                                                                                  : nullptr;
    if (read == nullptr) {
        return fail(
            "it is not a profile that Sonde reads: a Sonde journal, pprof, collapsed stacks, "
            "jemalloc's heap_v2, perf.data, an ETW log, or the Firefox Profiler's JSON");
    }
    SONDE_ASSIGN(Profile profile, read(input));
    return Loaded(std::move(profile));
}

}  // namespace

std::span<const Format> all_formats() { return kFormats; }

const Format* format_named(std::string_view name) {
    auto found = std::ranges::find(kFormats, name, &Format::name);
    return found == kFormats.end() ? nullptr : found;
}

std::span<const Format> library_formats() { return kLibraryFormats; }

const Format* format_for(std::string_view path, std::span<const Format> formats) {
    if (path.ends_with(kGzipEnding)) path.remove_suffix(kGzipEnding.size());
    auto found = std::ranges::find_if(formats, [&](const Format& kind) {
        return !kind.ending.empty() && path.ends_with(kind.ending) &&
               path.ends_with(kSpeedscopeEnding) == (kind.ending == kSpeedscopeEnding);
    });
    return found == formats.end() ? nullptr : &*found;
}

std::string known_endings(std::span<const Format> formats) {
    std::string endings;
    for (const Format& kind : formats) {
        if (!kind.ending.empty())
            endings += format("{}{}", endings.empty() ? "" : ", ", kind.ending);
    }
    return endings + " (each also with .gz)";
}

Result<> write_as(std::string_view path, Output& output,
                  const std::function<Result<>(Output&)>& write) {
    return path.ends_with(kGzipEnding) ? write_gzip(output, write) : write(output);
}

Result<profile::RawProfile> finish_journal(profile::Builder& builder, journal::JournalEnd end) {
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
    return raw_profile;
}

Result<Loaded> load(Input& input, std::span<const TraceReader> traces) {
    PeekedInput outer(input);
    SONDE_ASSIGN(Bytes head, outer.peek(kHeadSize));
    if (!is_gzip(head)) return load_plain(outer, as_text(head), traces);
    Loaded loaded;
    Result<> status = read_gzip(outer, [&](Input& content) -> Result<> {
        PeekedInput inner(content);
        SONDE_ASSIGN(Bytes inner_head, inner.peek(kHeadSize));
        SONDE_ASSIGN(loaded, load_plain(inner, as_text(inner_head), traces));
        return {};
    });
    // Raw traces give what they hold. Having been read, they can lack only their end.
    auto* raw_profile = std::get_if<profile::RawProfile>(&loaded);
    if (!status && raw_profile == nullptr) return status.error();
    if (!status) raw_profile->profile.recording.warn(status.error().message);
    return loaded;
}

}  // namespace sonde::formats
