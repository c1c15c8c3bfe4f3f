#include "profile/merge.hpp"

#include <algorithm>
#include <bit>

namespace sonde::profile {
namespace {

template <class Visit>
void for_all_tracks(Profile& profile, Visit visit) {
    std::ranges::for_each(profile.threads, visit);
    std::ranges::for_each(profile.cpu_tracks, visit);
}

Result<> agree_on_metrics(Profile& profile, Profile& other) {
    std::vector<Metric> common;
    for (Metric metric : profile.metrics) {
        Index theirs = other.metric_named(metric.name);
        if (theirs == kNone || other.metrics[theirs].unit != metric.unit ||
            std::ranges::count(common, metric.name, &Metric::name) != 0)
            continue;
        metric.interval = std::min(metric.interval, other.metrics[theirs].interval);
        common.push_back(std::move(metric));
    }
    if (common.empty())
        return fail("it measures {}, and what came before it {}", other.metrics[0].name,
                    profile.metrics[0].name);
    keep_metrics(profile, common);
    keep_metrics(other, common);
    return {};
}

Nanoseconds sum(Nanoseconds a, Nanoseconds b) {
    return std::clamp<Nanoseconds>(a + b, 0, kMaxAmount);
}

void merge_recordings(Profile& profile, Profile& other) {
    Recording& ours = profile.recording;
    const Recording& theirs = other.recording;
    Nanoseconds lead = theirs.wall_start - ours.wall_start;
    if (ours.wall_start == 0 || lead >= ours.duration || -lead >= theirs.duration)
        lead = ours.duration;
    if (lead < 0) ours.wall_start = theirs.wall_start;
    delay(lead < 0 ? profile : other, std::abs(lead));
    ours.duration = std::max(ours.duration, theirs.duration);
    if (ours.command != theirs.command) ours.command = "several commands";
    if (ours.name != theirs.name) ours.name.clear();
    if (ours.engine != theirs.engine) ours.engine = "several engines or rates";
    if (ours.method != theirs.method) ours.method = {};
    ours.samples_kernel = ours.samples_kernel && theirs.samples_kernel;
    ours.cpu_time =
        ours.cpu_time != 0 && theirs.cpu_time != 0 ? sum(ours.cpu_time, theirs.cpu_time) : 0;
    ours.heap_interval = std::max(ours.heap_interval, theirs.heap_interval);
    ours.kernel_time = sum(ours.kernel_time, theirs.kernel_time);
    for (size_t cause = 0; cause < ours.losses.size(); cause++)
        ours.losses[cause] += theirs.losses[cause];
    for (const std::string& warning : theirs.warnings) ours.warn(warning);
    ours.source_digests.insert(theirs.source_digests.begin(), theirs.source_digests.end());
}

/// For each of `rows`, what `add` returns.
template <class Rows, class Add>
std::vector<Index> add_all(const Rows& rows, Add add) {
    std::vector<Index> places;
    places.reserve(rows.size());
    for (const auto& row : rows) places.push_back(add(row));
    return places;
}

Index shifted(Index index, Index by) { return index == kNone ? kNone : index + by; }

/// Only a warning, since containers on many machines have the same pid.
void warn_of_repeated_heaps(Profile& profile, const Profile& other) {
    if (profile.metric_named("live-bytes") == kNone) return;
    boost::unordered_flat_set<uint32_t> pids;
    for (const Process& process : other.processes) pids.insert(process.pid);
    if (std::ranges::any_of(profile.processes, [&](const auto& p) { return pids.contains(p.pid); }))
        profile.recording.warn(
            "if these files are dumps of one process, what is live counts once for each of them. "
            "Report only the last, or compare two with sonde diff");
}

}  // namespace

void keep_metrics(Profile& profile, const std::vector<Metric>& metrics) {
    for_all_tracks(profile, [&](Thread& thread) {
        auto all = std::exchange(thread.samples.values, {});
        for (const Metric& metric : metrics)
            thread.samples.values.push_back(std::move(all[profile.metric_named(metric.name)]));
    });
    profile.metrics = metrics;
}

void drop_samples(Profile& profile) {
    profile.metrics.clear();
    for_all_tracks(profile, [](Thread& thread) { thread.samples = {}; });
}

void delay(Profile& profile, Nanoseconds by) {
    auto move_span = [&](auto& row) {
        row.start = sum(row.start, by);
        if (row.end) row.end = sum(*row.end, by);
    };
    for (Process& process : profile.processes) {
        move_span(process);
        for (HeapSize& size : process.heap_sizes) size.time = sum(size.time, by);
    }
    for_all_tracks(profile, [&](Thread& thread) {
        move_span(thread);
        std::ranges::for_each(thread.markers, move_span);
        for (Nanoseconds& time : thread.samples.time) time = sum(time, by);
        for (Nanoseconds& time : thread.samples.freed_at) time = sum(time, by);
        for (std::vector<Blocks>& frees : thread.samples.frees) {
            for (Blocks& freed : frees) freed.time = sum(freed.time, by);
        }
    });
    profile.recording.duration = sum(profile.recording.duration, by);
}

Result<> merge(Profile& profile, Profile other) {
    SONDE_TRY(agree_on_metrics(profile, other));
    merge_recordings(profile, other);
    warn_of_repeated_heaps(profile, other);
    auto strings =
        add_all(other.strings, [&](const auto& text) { return profile.strings.intern(text); });
    auto labels =
        add_all(other.label_sets, [&](const auto& set) { return profile.label_sets.intern(set); });
    HashMap<std::string_view, std::vector<Index>> by_path;
    profile.libraries.reserve(std::bit_ceil(profile.libraries.size() + other.libraries.size()));
    for (Index i = 0; i < profile.libraries.size(); i++)
        by_path[profile.libraries[i].path].push_back(i);
    auto libraries = add_all(other.libraries, [&](const Library& library) {
        for (Index known : by_path[library.path]) {
            const Library& ours = profile.libraries[known];
            if (ours.kind == library.kind && ours.debug_id == library.debug_id &&
                ours.identity.build_id == library.identity.build_id)
                return known;
        }
        profile.libraries.push_back(library);
        return next_index(profile.libraries) - 1;
    });
    auto functions = add_all(other.functions, [&](Function function) {
        return profile.functions.intern(
            {strings[function.name],
             function.library == kNone ? kNone : libraries[function.library],
             strings[function.file]});
    });
    for (auto& [function, cut] : other.cuts)
        profile.cuts.try_emplace(functions[function], std::move(cut));

    auto languages =
        add_all(other.languages, [&](const auto& name) { return profile.add_language(name); });

    Index first_symbol = next_index(profile.symbols);
    for (const NativeSymbol& symbol : other.symbols)
        profile.symbols.push_back({libraries[symbol.library], strings[symbol.name], symbol.range});
    Index first_frame = next_index(profile.frames);
    for (Frame frame : other.frames) {
        frame.function = functions[frame.function];
        frame.symbol = shifted(frame.symbol, first_symbol);
        frame.file = strings[frame.file];
        frame.language = static_cast<uint8_t>(languages[frame.language]);
        profile.frames.push_back(frame);
    }
    Index first_stack = next_index(profile.stacks);
    for (Stack stack : other.stacks)
        profile.stacks.push_back({shifted(stack.parent, first_stack), stack.frame + first_frame});
    for_all_tracks(other, [&](Thread& thread) {
        thread.process = shifted(thread.process, next_index(profile.processes));
        for (Index& stack : thread.samples.stack) stack = shifted(stack, first_stack);
        for (Index& set : thread.samples.labels) set = labels[set];
        for (Marker& marker : thread.markers) {
            marker.name = strings[marker.name];
            marker.text = strings[marker.text];
            marker.labels = labels[marker.labels];
        }
    });
    std::ranges::move(other.processes, std::back_inserter(profile.processes));
    std::ranges::move(other.threads, std::back_inserter(profile.threads));
    std::ranges::move(other.cpu_tracks, std::back_inserter(profile.cpu_tracks));
    return {};
}

}  // namespace sonde::profile
