#include "profile/filter.hpp"

#include <algorithm>
#include <set>

namespace sonde::profile {
namespace {

using trace::Label;

bool matches(std::string_view set, std::span<const Label> wanted) {
    std::vector<Label> labels = trace::split_labels(set);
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
            for (Label label : trace::split_labels(set)) {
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

/// `moved_to` gives each set's new row, or kNone.
Samples select(const Samples& samples, std::span<const Index> moved_to) {
    Samples kept;
    kept.values.resize(samples.values.size());
    for (size_t row = 0; row < samples.labels.size(); row++) {
        if (moved_to[samples.labels[row]] == kNone) continue;
        kept.time.push_back(samples.time[row]);
        kept.stack.push_back(samples.stack[row]);
        kept.labels.push_back(moved_to[samples.labels[row]]);
        if (!samples.counts.empty()) kept.counts.push_back(samples.counts[row]);
        for (size_t metric = 0; metric < kept.values.size(); metric++)
            kept.values[metric].push_back(samples.values[metric][row]);
    }
    return kept;
}

}  // namespace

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
    // The system knows the time of the whole process only, and the rest would pass for missing.
    profile.recording.cpu_time = profile.recording.kernel_time = 0;
    return {};
}

}  // namespace sonde::profile
