#include "formats/pprof/comments.hpp"

#include <algorithm>

#include "journal/labels.hpp"

namespace sonde::formats::pprof {
namespace {

using namespace profile;

constexpr std::string_view kPrefix = "#sonde ";
constexpr std::string_view kWarning = "sonde: warning: ";

uint64_t take_number(std::string_view& text) {
    return parse_number(take_until(text, ' ')).value_or(0);
}

Nanoseconds take_time(std::string_view& text) {
    return static_cast<Nanoseconds>(std::min<uint64_t>(take_number(text), kMaxAmount));
}

std::string marker_comment(const Profile& profile, const Thread& thread, const Marker& marker) {
    const Process& process = profile.processes[thread.process];
    // The end is one more than it is, so that 0 can mean an instant.
    std::string text = format("{}marker {} {} {} {} ", kPrefix, process.pid, thread.tid,
                              marker.start, marker.end ? *marker.end + 1 : 0);
    journal::append_label(text, {process.name, thread.name});
    journal::append_label(text, {profile.strings[marker.name], profile.strings[marker.text]});
    return text + profile.label_sets[marker.labels];
}

void read_marker(std::string_view rest, const CommentContext& context, Profile& profile) {
    auto pid = static_cast<uint32_t>(take_number(rest));
    auto tid = static_cast<uint32_t>(take_number(rest));
    Marker marker{.start = take_time(rest)};
    if (Nanoseconds end = take_time(rest); end != 0) marker.end = end - 1;
    std::string_view process = take_until(rest, '\0');
    Index thread = context.thread(pid, process, tid, take_until(rest, '\0'));
    marker.name = profile.strings.intern(take_until(rest, '\0'));
    marker.text = profile.strings.intern(take_until(rest, '\0'));
    marker.labels = profile.label_sets.intern(rest);
    profile.threads[thread].markers.push_back(marker);
}

void read_library(std::string_view rest, Library& library) {
    library.kind = static_cast<journal::ModuleKind>(take_number(rest));
    library.cpu = static_cast<journal::Cpu>(take_number(rest));
    library.code_shift = take_number(rest);
    journal::Identity& id = library.identity;
    for (uint64_t* field : {&id.names, &id.inode, &id.size}) *field = take_number(rest);
    id.modified = static_cast<Nanoseconds>(take_number(rest));
}

void read_ids(std::string_view rest, Library& library) {
    library.in_kernel = take_number(rest) != 0;
    rest = trimmed(rest);
    library.debug_id = take_until(rest, '/');
    library.code_id = take_until(rest, '/');
    library.debug_path = rest;
}

}  // namespace

std::vector<std::string> write_comments(const Profile& profile,
                                        std::span<const uint64_t> mapping_ids) {
    const Recording& recording = profile.recording;
    std::string losses = format("{}losses", kPrefix);
    for (uint64_t count : recording.losses) losses += format(" {}", count);
    std::vector<std::string> comments{format("{}command {}", kPrefix, recording.command),
                                      format("{}engine {}", kPrefix, recording.engine),
                                      format("{}usage {} {} {:d}", kPrefix, recording.cpu_time,
                                             recording.kernel_time, recording.samples_kernel),
                                      losses};
    comments.push_back(format("{}method {} {:d} {:d}", kPrefix, raw(recording.method.engine),
                              recording.method.has_fixed_period,
                              recording.method.samples_one_mode));
    for (const auto& [function, cut] : profile.cuts)
        comments.push_back(format("{}cut {} {}", kPrefix, raw(cut.cause), cut.text));
    // The period tells of only one of the two.
    if (Index cpu = profile.metric_named("cpu"); cpu != kNone && recording.heap_interval != 0)
        comments.push_back(format("{}intervals {} {}", kPrefix, recording.heap_interval,
                                  profile.metrics[cpu].interval));
    if (!recording.name.empty()) comments.push_back(format("{}name {}", kPrefix, recording.name));
    for (const std::string& warning : recording.warnings)
        comments.push_back(format("{}{}", kWarning, printable(warning)));
    for (uint64_t digest : recording.source_digests)
        comments.push_back(format("{}source {}", kPrefix, digest));
    for (size_t i = 0; i < profile.libraries.size(); i++) {
        const Library& library = profile.libraries[i];
        const journal::Identity& id = library.identity;
        comments.push_back(format("{}library {} {} {} {} {} {} {} {}", kPrefix, mapping_ids[i],
                                  raw(library.kind), raw(library.cpu), library.code_shift, id.names,
                                  id.inode, id.size, static_cast<uint64_t>(id.modified)));
        if (!library.debug_id.empty() || !library.code_id.empty())
            comments.push_back(format("{}ids {} {:d} {}/{}/{}", kPrefix, mapping_ids[i],
                                      library.in_kernel, library.debug_id, library.code_id,
                                      library.debug_path));
    }
    for (const Thread& thread : profile.threads) {
        for (const Marker& marker : thread.markers)
            comments.push_back(marker_comment(profile, thread, marker));
    }
    return comments;
}

void read_comment(std::string_view comment, const CommentContext& context, Profile& profile) {
    Recording& recording = profile.recording;
    if (comment.starts_with(kWarning)) recording.warn(comment.substr(kWarning.size()));
    if (!comment.starts_with(kPrefix)) return;
    std::string_view rest = comment.substr(kPrefix.size());
    std::string_view kind = take_until(rest, ' ');
    if (kind == "command") {
        recording.command = rest;
    } else if (kind == "name") {
        recording.name = rest;
    } else if (kind == "engine") {
        recording.engine = rest;
    } else if (kind == "method") {
        recording.method = {static_cast<journal::EngineId>(take_number(rest)),
                            take_number(rest) != 0, take_number(rest) != 0};
    } else if (kind == "cut") {
        auto cause = static_cast<journal::WalkEnd>(take_number(rest));
        context.cuts.push_back({cause, std::string(rest)});
    } else if (kind == "usage") {
        recording.cpu_time = take_time(rest);
        recording.kernel_time = take_time(rest);
        recording.samples_kernel = take_number(rest) != 0;
    } else if (kind == "intervals") {
        recording.heap_interval = static_cast<uint64_t>(take_time(rest));
        if (Index cpu = profile.metric_named("cpu"); cpu != kNone)
            profile.metrics[cpu].interval = take_time(rest);
    } else if (kind == "losses") {
        for (uint64_t& count : recording.losses) count = take_number(rest);
    } else if (kind == "source") {
        recording.source_digests.insert(take_number(rest));
    } else if (kind == "ids") {
        if (Index library = context.library(take_number(rest)); library != kNone)
            read_ids(rest, profile.libraries[library]);
    } else if (kind == "library") {
        if (Index library = context.library(take_number(rest)); library != kNone)
            read_library(rest, profile.libraries[library]);
    } else if (kind == "marker") {
        read_marker(rest, context, profile);
    }
}

}  // namespace sonde::formats::pprof
