#include "profile/views.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "profile/costs.hpp"
#include "profile/stacks.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::profile {
namespace {

using journal::View;

/// Some formats know neither threads nor processes.
std::string title(std::string_view name, uint32_t id) {
    return name.empty() && id == 0 ? "all" : format("{} ({})", name, id);
}

bool is_main(const Profile& profile, const Thread& thread) {
    return profile.processes[thread.process].has_main_thread(thread.tid);
}

/// For each row, the first of the run of rows with its key that follow one another in time.
template <class Row, class KeyOf>
std::vector<Index> find_predecessors(std::vector<Row>& rows, KeyOf key_of) {
    std::vector<Index> order(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return std::pair(rows[i].start, i); });
    std::vector<Index> first(rows.size());
    // By key, the runs that have ended, the earliest first.
    std::map<decltype(key_of(0)), std::multimap<Nanoseconds, Index>> ended;
    for (Index i : order) {
        auto& free = ended[key_of(i)];
        bool follows = !free.empty() && free.begin()->first <= rows[i].start;
        first[i] = follows ? free.extract(free.begin()).mapped() : i;
        rows[first[i]].end = rows[i].end;
        if (rows[i].end) free.emplace(*rows[i].end, first[i]);
    }
    return first;
}

void reuse_threads(Profile& profile) {
    std::vector<Thread>& threads = profile.threads;
    std::vector<bool> was_main;
    was_main.reserve(threads.size());
    for (const Thread& thread : threads) was_main.push_back(is_main(profile, thread));
    auto first_process =
        find_predecessors(profile.processes, [&](Index i) { return profile.processes[i].name; });
    std::vector<Process>& processes = profile.processes;
    for (Index i = 0; i < processes.size(); i++) {
        if (first_process[i] != i)
            std::ranges::copy(processes[i].heap_sizes,
                              std::back_inserter(processes[first_process[i]].heap_sizes));
    }
    for (Process& process : processes) std::ranges::sort(process.heap_sizes, {}, &HeapSize::time);
    for (Thread& thread : threads) thread.process = first_process[thread.process];
    auto first = find_predecessors(threads, [&](Index i) {
        return std::tuple(threads[i].process, bool{was_main[i]},
                          was_main[i] ? "" : threads[i].name);
    });
    std::vector<Index> order(threads.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](Index i) { return std::pair(threads[i].start, i); });
    for (Index i : order) {
        if (first[i] == i) continue;
        Thread& into = threads[first[i]];
        for (size_t row = 0; row < threads[i].samples.time.size(); row++) {
            Nanoseconds last = into.samples.time.empty() ? 0 : into.samples.time.back();
            into.samples.append(threads[i].samples, row);
            into.samples.time.back() = std::max(into.samples.time.back(), last);
        }
        into.markers.insert(into.markers.end(), threads[i].markers.begin(),
                            threads[i].markers.end());
        threads[i].process = kNone;
    }
    std::erase_if(threads, [](const Thread& thread) { return thread.process == kNone; });
}

void keep_main_threads(Profile& profile) {
    Recording& recording = profile.recording;
    std::erase_if(profile.threads, [&](const Thread& thread) {
        if (is_main(profile, thread)) return false;
        // It would pass for missing.
        if (Index cpu = profile.metric_named("cpu"); cpu != kNone)
            recording.cpu_time -= std::min(recording.cpu_time, thread_weight(thread, cpu));
        return true;
    });
}

void mark_waits(Profile& profile) {
    Index cpu = profile.metric_named("cpu");
    Index wall = profile.metric_named("wall");
    HashMap<Index, Index> frames;
    HashMap<Index, Index> stacks;
    for (Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.stack.size(); row++) {
            Index& stack = thread.samples.stack[row];
            if (thread.samples.values[cpu][row] != 0 || thread.samples.values[wall][row] == 0 ||
                stack == kNone)
                continue;
            auto [copy, is_new] = stacks.try_emplace(stack, next_index(profile.stacks));
            if (is_new) {
                Stack leaf = profile.stacks[stack];
                auto [frame, is_new_frame] =
                    frames.try_emplace(leaf.frame, next_index(profile.frames));
                if (is_new_frame) {
                    profile.frames.push_back(Frame(profile.frames[leaf.frame]));
                    profile.frames.back().category = Category::kWaiting;
                }
                profile.stacks.push_back({leaf.parent, frame->second});
            }
            stack = copy->second;
        }
    }
}

void add_cpu_tracks(Profile& profile) {
    struct Place {
        Nanoseconds time;
        Index thread;
        size_t row;
    };
    Index cpu_metric = profile.metric_named("cpu");
    Index wall = profile.metric_named("wall");
    Index blocking = profile.metric_named("blocking");
    std::map<uint32_t, std::vector<Place>> places;
    std::map<uint32_t, std::vector<Marker>> markers;
    std::vector<Index> roots;
    for (Index i = 0; i < profile.threads.size(); i++) {
        const Thread& thread = profile.threads[i];
        std::string title = title_of(thread);
        roots.push_back(add_label_frame(profile, title));
        for (size_t row = 0; row < thread.samples.cpus.size(); row++) {
            bool is_off_cpu = wall != kNone && thread.samples.values[cpu_metric][row] == 0 &&
                              (thread.samples.values[wall][row] != 0 ||
                               is_blocking_row(blocking, thread.samples, row));
            if (!is_off_cpu)
                places[thread.samples.cpus[row]].push_back({thread.samples.time[row], i, row});
        }
        for (const Marker& marker : thread.markers) {
            if (marker.cpu != kNone)
                markers[marker.cpu].push_back(
                    {marker.start, marker.end, marker.name, profile.strings.intern(title)});
        }
    }
    // A thread may have run on a CPU too briefly for a sample.
    for (const auto& [cpu, list] : markers) places.try_emplace(cpu);
    Rerooter rerooter(profile);
    for (auto& [cpu, rows] : places) {
        std::ranges::sort(rows, {}, &Place::time);
        Thread track{.process = kNone,
                     .tid = cpu,
                     .name = format("CPU {}", cpu),
                     .markers = std::move(markers[cpu])};
        for (Place place : rows) {
            track.samples.append(profile.threads[place.thread].samples, place.row);
            track.samples.stack.back() =
                rerooter.under(roots[place.thread], track.samples.stack.back());
            // A CPU does not wait with its thread.
            if (wall != kNone)
                track.samples.values[wall].back() = track.samples.values[cpu_metric].back();
        }
        track.samples.cpus.clear();
        profile.cpu_tracks.push_back(std::move(track));
    }
    for (Thread& thread : profile.threads) thread.samples.cpus.clear();
}

}  // namespace

std::string title_of(const Profile& profile) {
    const Recording& recording = profile.recording;
    if (!recording.name.empty()) return recording.name;
    if (!recording.command.empty()) return recording.command;
    auto busiest = std::ranges::max_element(
        profile.threads, {}, [](const Thread& thread) { return thread.samples.time.size(); });
    std::string name =
        busiest != profile.threads.end() ? profile.processes[busiest->process].name : "";
    return name.empty() ? "profile" : name;
}

std::string title_of(const Process& process) { return title(process.name, process.pid); }
std::string title_of(const Thread& thread) { return title(thread.name, thread.tid); }

void fold_recursive_prefix(Profile& profile, const std::function<bool(Index)>& is_cut) {
    rewrite_stacks(profile, [&](const Interned<Stack>& made, Stack stack) {
        if (stack.parent == kNone || made[stack.parent].frame != stack.frame) return stack.frame;
        Index below = made[stack.parent].parent;
        return below == kNone || is_cut(made[below].frame) ? kNone : stack.frame;
    });
}

void drop_empty_processes(Profile& profile) {
    std::vector<Index> moved_to(profile.processes.size(), kNone);
    for (const Thread& thread : profile.threads) moved_to[thread.process] = 0;
    std::vector<Process> kept;
    for (Index i = 0; i < moved_to.size(); i++) {
        if (moved_to[i] == kNone) continue;
        moved_to[i] = next_index(kept);
        kept.push_back(std::move(profile.processes[i]));
    }
    profile.processes = std::move(kept);
    for (Thread& thread : profile.threads) thread.process = moved_to[thread.process];
}

void apply_views(Profile& profile, uint32_t views) {
    if (has(views, View::kMainThreadOnly)) keep_main_threads(profile);
    if (has(views, View::kSampledOnly)) {
        std::erase_if(profile.threads, [](const Thread& thread) {
            return thread.samples.time.empty() && thread.markers.empty();
        });
    }
    if (has(views, View::kPerCpuThreads)) add_cpu_tracks(profile);
    if (has(views, View::kReuseThreads)) reuse_threads(profile);
    if (views != 0) drop_empty_processes(profile);
    if (profile.metric_named("wall") != kNone) mark_waits(profile);
}

}  // namespace sonde::profile
