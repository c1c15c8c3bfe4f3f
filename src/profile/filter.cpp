#include "profile/filter.hpp"

#include <algorithm>
#include <set>

#include "profile/heap_period.hpp"
#include "profile/stacks.hpp"
#include "profile/views.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::profile {
namespace {

using journal::Label;

bool matches(std::string_view set, std::span<const Label> wanted) {
    std::vector<Label> labels = journal::split_labels(set);
    return std::ranges::all_of(wanted, [&](Label required) {
        return std::ranges::any_of(labels, [&](Label label) {
            return label.key == required.key && std::ranges::count(wanted, label) != 0;
        });
    });
}

std::string some_of(const std::set<std::string_view>& texts) {
    constexpr size_t kShown = 10;
    std::string list;
    size_t shown = 0;
    for (std::string_view text : texts) {
        if (shown == kShown) return format("{} and {} more", list, texts.size() - shown);
        list += format("{}\"{}\"", shown++ == 0 ? "" : ", ", text);
    }
    return list;
}

Error explain_no_match(const Profile& profile, std::span<const Label> wanted) {
    for (Label required : wanted) {
        std::set<std::string_view> keys;
        std::set<std::string_view> values;
        for (const std::string& set : profile.label_sets) {
            for (Label label : journal::split_labels(set)) {
                keys.insert(label.key);
                if (label.key == required.key) values.insert(label.value);
            }
        }
        if (keys.empty()) return fail("the profile has no labels");
        if (values.empty())
            return fail("the profile has no label \"{}\". It has: {}", required.key, some_of(keys));
        if (!values.contains(required.value)) {
            return fail("no sample has {}={}. That label has the values: {}", required.key,
                        required.value, some_of(values));
        }
    }
    return fail("no sample has all of those labels");
}

void mark_as_part(Profile& profile) {
    // The system knows the time of the whole only, and the rest would pass for missing.
    profile.recording.cpu_time = profile.recording.kernel_time = 0;
    profile.recording.is_part = true;
    profile.cpu_tracks.clear();
}

template <class IsWanted>
void keep_rows(Profile& profile, IsWanted is_wanted) {
    for (Thread& thread : profile.threads) {
        const Samples all = std::exchange(thread.samples, {});
        thread.samples.values.resize(all.values.size());
        for (size_t row = 0; row < all.time.size(); row++) {
            if (is_wanted(all, row)) thread.samples.append(all, row);
        }
    }
}

/// `moved_to` gives each set's new row, or kNone.
Samples select(const Samples& samples, std::span<const Index> moved_to) {
    Samples kept;
    kept.values.resize(samples.values.size());
    for (size_t row = 0; row < samples.labels.size(); row++) {
        if (moved_to[samples.labels[row]] == kNone) continue;
        kept.append(samples, row);
        kept.labels.back() = moved_to[samples.labels[row]];
    }
    return kept;
}

Result<> check_has_time(const Profile& profile, Nanoseconds from) {
    if (!has_times(profile))
        return fail("the profile sums its samples up, as pprof does, so they have no times");
    if (from >= profile.recording.duration) {
        return fail("the time range begins after the profile's end, at {}",
                    duration_text(profile.recording.duration));
    }
    return {};
}

}  // namespace

void keep_threads(Profile& profile, const std::vector<bool>& is_wanted) {
    std::vector<Thread> all = std::exchange(profile.threads, {});
    for (size_t i = 0; i < all.size(); i++) {
        if (is_wanted[i]) profile.threads.push_back(std::move(all[i]));
    }
    drop_empty_processes(profile);
    mark_as_part(profile);
}

Result<> keep_time_range(Profile& profile, Nanoseconds from, Nanoseconds until) {
    SONDE_TRY(check_has_time(profile, from));
    HeapColumns heap(profile);
    bool restricts_heap = has_times_of_frees(profile);
    if (restricts_heap) {
        restrict_heap(profile, from, until);
    } else if (heap.any()) {
        profile.recording.warn(
            "this profile does not say when blocks were freed, so the time range keeps those that "
            "were allocated in it. Record it again to see what was live then");
    }
    Index wall = profile.metric_named("wall");
    Index cpu = profile.metric_named("cpu");
    for (Thread& thread : profile.threads) {
        const Samples all = std::exchange(thread.samples, {});
        thread.samples.values.resize(all.values.size());
        for (size_t row = 0; row < all.time.size(); row++) {
            Nanoseconds end = all.time[row];
            // A wait is no instant: it lasted until its time.
            bool is_wait = wall != kNone && cpu != kNone && all.values[cpu][row] == 0 &&
                           all.values[wall][row] != 0;
            Nanoseconds inside =
                is_wait ? std::min(end, until) - std::max(end - all.values[wall][row], from) : 0;
            bool is_inside = is_wait ? inside > 0 : end >= from && end < until;
            if (!is_inside && !(restricts_heap && heap.has_blocks(all, row))) continue;
            thread.samples.append(all, row);
            if (!is_wait) continue;
            thread.samples.time.back() = std::min(end, until);
            thread.samples.values[wall].back() = inside;
        }
        std::erase_if(thread.markers, [&](const Marker& marker) {
            return marker.start >= until || marker.end.value_or(marker.start) < from;
        });
    }
    mark_as_part(profile);
    return {};
}

Result<> keep_allocated_in(Profile& profile, Nanoseconds from, Nanoseconds until) {
    HeapColumns heap(profile);
    if (!heap.any()) return fail("the profile has no heap. Record it with --heap");
    SONDE_TRY(check_has_time(profile, from));
    keep_rows(profile, [&](const Samples& all, size_t row) {
        return !heap.has_blocks(all, row) || (all.time[row] >= from && all.time[row] < until);
    });
    mark_as_part(profile);
    return {};
}

Result<> focus_on(Profile& profile, const std::vector<bool>& functions) {
    std::vector<bool> is_kept;
    is_kept.reserve(profile.stacks.size());
    for (const Stack& stack : profile.stacks) {
        is_kept.push_back(functions[profile.frames[stack.frame].function] ||
                          (stack.parent != kNone && is_kept[stack.parent]));
    }
    auto is_in_focus = [&](Index stack) { return stack != kNone && is_kept[stack]; };
    if (std::ranges::none_of(profile.threads, [&](const Thread& thread) {
            return std::ranges::any_of(thread.samples.stack, is_in_focus);
        }))
        return fail("no sample has a function that matches");
    keep_rows(profile, [&](const Samples& all, size_t row) { return is_in_focus(all.stack[row]); });
    mark_as_part(profile);
    return {};
}

void drop_idle_waits(Profile& profile) {
    std::vector<std::string_view> idle = label_values(profile, kIdleLabel);
    keep_rows(profile,
              [&](const Samples& all, size_t row) { return idle[all.labels_at(row)].empty(); });
}

void keep_label_sets(Profile& profile, const std::vector<bool>& is_wanted) {
    keep_rows(profile,
              [&](const Samples& all, size_t row) { return is_wanted[all.labels_at(row)]; });
    mark_as_part(profile);
}

void hide(Profile& profile, const std::vector<bool>& functions) {
    auto is_hidden = [&](Index frame) {
        Index function = profile.frames[frame].function;
        return functions[function] && profile.cut_of(function) == nullptr;
    };
    // What was inlined into a hidden function stands in its place.
    std::vector<Index> as_called(profile.frames.size(), kNone);
    std::vector<Index> caller_frame;
    caller_frame.reserve(profile.stacks.size());
    for (const Stack& stack : profile.stacks)
        caller_frame.push_back(stack.parent != kNone ? profile.stacks[stack.parent].frame : kNone);
    Index next = 0;
    rewrite_stacks(profile, [&](const Interned<Stack>& /*made*/, Stack stack) {
        Index caller = caller_frame[next++];
        if (is_hidden(stack.frame)) return kNone;
        if (profile.frames[stack.frame].inline_depth == 0 || caller == kNone || !is_hidden(caller))
            return stack.frame;
        Index& copy = as_called[stack.frame];
        if (copy == kNone) {
            copy = next_index(profile.frames);
            profile.frames.push_back(Frame(profile.frames[stack.frame]));
            profile.frames.back().inline_depth = 0;
        }
        return copy;
    });
    // So that totals stay whole where a stack has nothing left.
    Index hidden = kNone;
    for (Thread& thread : profile.threads) {
        for (Index& stack : thread.samples.stack) {
            if (stack != kNone) continue;
            if (hidden == kNone) {
                hidden = next_index(profile.stacks);
                profile.stacks.push_back({kNone, add_label_frame(profile, "[hidden]")});
            }
            stack = hidden;
        }
    }
}

Result<> keep_labelled(Profile& profile, std::span<const Label> wanted) {
    StringTable kept;
    std::vector<Index> moved_to;
    for (const std::string& set : profile.label_sets)
        moved_to.push_back(matches(set, wanted) ? kept.intern(set) : kNone);
    bool any = std::ranges::any_of(profile.threads, [&](const Thread& thread) {
        return std::ranges::any_of(thread.samples.labels,
                                   [&](Index set) { return moved_to[set] != kNone; });
    });
    if (!any) return explain_no_match(profile, wanted);

    for (Thread& thread : profile.threads) {
        thread.samples = select(thread.samples, moved_to);
        for (Marker& marker : thread.markers) marker.labels = moved_to[marker.labels];
        std::erase_if(thread.markers, [](const Marker& marker) { return marker.labels == kNone; });
    }
    profile.label_sets = std::move(kept);
    mark_as_part(profile);
    return {};
}

}  // namespace sonde::profile
