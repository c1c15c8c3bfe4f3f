#include "formats/text/wait_summary.hpp"

#include <map>

#include "formats/text/names/names.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

/// "lock 1.20 s, disk 310.0 ms", the longest first, without the negligible ones.
std::string list_kinds(const std::map<std::string_view, Nanoseconds>& times) {
    constexpr Nanoseconds kNoticeable = 200;
    std::vector<std::pair<std::string_view, Nanoseconds>> kinds(times.begin(), times.end());
    std::ranges::stable_sort(kinds, std::greater{}, [](const auto& kind) { return kind.second; });
    std::string text;
    for (auto [kind, time] : kinds) {
        if (time > kinds[0].second / kNoticeable)
            text +=
                format("{}{} {}", text.empty() ? "" : ", ", printable(kind), duration_text(time));
    }
    return text;
}

bool is_programs_own(const Profile& profile, const Frame& frame) {
    constexpr std::array<std::string_view, 7> kSystemLibraries{
        "libc.", "libc-", "ld-", "libpthread", "libstdc++", "libc++", "["};
    constexpr std::array<std::string_view, 5> kSystemFunctions{
        "std::", "void std::", "core::", "__", "["};
    auto starts = [](std::string_view text) {
        return [text](std::string_view prefix) { return text.starts_with(prefix); };
    };
    return std::ranges::none_of(kSystemLibraries, starts(profile.library_name(frame.function))) &&
           std::ranges::none_of(kSystemFunctions, starts(profile.function_name(frame.function)));
}

/// Gives each stack's weight to the innermost of the program's own functions in it, and returns the
/// function with the most. kNone if there is none.
std::pair<Index, Nanoseconds> find_culprit(const Profile& profile,
                                           std::span<const int64_t> weights) {
    std::vector<Index> innermost;
    innermost.reserve(profile.stacks.size());
    std::map<Index, Nanoseconds> own;
    for (Index stack = 0; stack < profile.stacks.size(); stack++) {
        Index parent = profile.stacks[stack].parent;
        const Frame& frame = profile.frames[profile.stacks[stack].frame];
        Index outer = parent != kNone ? innermost[parent] : kNone;
        // What a script calls is mostly its interpreter.
        auto is_script = [&](Index function) {
            return profile.functions[function].library == kNone &&
                   profile.functions[function].file != 0;
        };
        bool is_own = is_programs_own(profile, frame) &&
                      (outer == kNone || !is_script(outer) || is_script(frame.function));
        innermost.push_back(is_own ? frame.function : outer);
        if (weights[stack] != 0 && innermost.back() != kNone)
            own[innermost.back()] += weights[stack];
    }
    auto top = std::ranges::max_element(own, {}, [](const auto& entry) { return entry.second; });
    return top != own.end() ? std::pair<Index, Nanoseconds>(*top)
                            : std::pair(kNone, Nanoseconds{0});
}

}  // namespace

std::vector<std::string> summarize_waits(const Profile& profile, Index metric) {
    Index wall = profile.metric_named("wall");
    Index blocking = profile.metric_named("blocking");
    if (wall == kNone || blocking == kNone) return {};
    std::vector<std::string_view> kinds = label_values(profile, kWaitLabel);
    std::vector<std::string_view> idle = label_values(profile, kIdleLabel);
    // By whether they are waits for work.
    std::array<std::map<std::string_view, Nanoseconds>, 2> waits;
    std::vector<int64_t> blocked(profile.stacks.size());
    Nanoseconds at_work = 0;
    Nanoseconds all_blocked = 0;
    Nanoseconds unknown = 0;
    for (const Thread& thread : profile.threads) {
        const Samples& samples = thread.samples;
        for (size_t row = 0; row < samples.time.size(); row++) {
            Index set = samples.labels_at(row);
            bool is_idle = !idle[set].empty();
            if (!kinds[set].empty())
                waits[is_idle ? 1 : 0][kinds[set]] += samples.values[wall][row];
            if (samples.stack[row] == kNone) continue;
            if (Nanoseconds time = metric == blocking ? samples.values[blocking][row] : 0;
                time != 0 &&
                profile.function_name(profile.function_of(samples.stack[row])) == kUnknownCause)
                unknown += time;
            if (is_idle) continue;
            at_work += samples.values[wall][row];
            all_blocked += samples.values[blocking][row];
            blocked[samples.stack[row]] += samples.values[blocking][row];
        }
    }
    std::vector<std::string> lines;
    if (std::string text = list_kinds(waits[0]); !text.empty()) lines.push_back("waits: " + text);
    if (std::string text = list_kinds(waits[1]); !text.empty())
        lines.push_back("waits for work: " + text);
    constexpr Nanoseconds kMatters = 20;
    auto [culprit, time] = find_culprit(profile, blocked);
    if (culprit != kNone && time >= at_work / kMatters) {
        lines.push_back(
            format("blocking: {} made other threads wait for {}, of {} in all. See: sonde report "
                   "--metric blocking --hide-idle -f tree",
                   printable(short_names(profile)[culprit]), duration_text(time),
                   duration_text(all_blocked)));
    }
    if (unknown > all_blocked / kMatters)
        lines.push_back(format(
            "blocking: the cause of {} is not known, so it is listed under the threads that waited",
            duration_text(unknown)));
    return lines;
}

}  // namespace sonde::formats
