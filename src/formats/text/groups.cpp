#include <algorithm>

#include "formats/text/excerpt.hpp"
#include "formats/text/page.hpp"
#include "profile/costs.hpp"
#include "profile/stacks.hpp"
#include "profile/views.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

struct Group {
    std::string title;
    /// For a thread, its process.
    std::string owner;
    std::vector<Index> threads;
    int64_t weight = 0;

    std::string full_title() const {
        return owner.empty() ? title : format("{} in {}", title, owner);
    }
};

/// For each set of labels, the kind of wait that its rows are.
std::vector<std::string_view> wait_titles(const Profile& profile) {
    std::vector<std::string_view> titles = label_values(profile, kWaitLabel);
    std::ranges::replace(titles, "", "running");
    return titles;
}

/// A copy in which each kind of wait is one thread, named after it.
Profile with_thread_for_each_wait(const Profile& whole) {
    Profile profile = excerpt(whole);
    std::vector<std::string_view> titles = wait_titles(profile);
    profile.processes.emplace_back();
    std::map<std::string_view, Samples> kinds;
    for (const Thread& thread : std::exchange(profile.threads, {})) {
        for (size_t row = 0; row < thread.samples.time.size(); row++)
            kinds[titles[thread.samples.labels_at(row)]].append(thread.samples, row);
    }
    for (auto& [title, samples] : kinds)
        profile.threads.push_back({.name = std::string(title), .samples = std::move(samples)});
    return profile;
}

/// The busiest first, without those that have no weight.
std::vector<Group> find_groups(const Profile& profile, Grouping grouping, Index metric) {
    bool by_thread = grouping != Grouping::kProcess;
    std::vector<Group> groups(by_thread ? profile.threads.size() : profile.processes.size());
    for (Index i = 0; i < profile.threads.size(); i++) {
        const Thread& thread = profile.threads[i];
        Group& group = groups[by_thread ? i : thread.process];
        (by_thread ? group.owner : group.title) = title_of(profile.processes[thread.process]);
        if (by_thread) group.title = title_of(thread);
        if (grouping == Grouping::kWait) group = {thread.name};
        group.threads.push_back(i);
        group.weight += thread_weight(thread, metric);
    }
    std::erase_if(groups, [](const Group& group) { return group.weight == 0; });
    std::ranges::sort(
        groups, {}, [](const Group& group) { return std::pair(-group.weight, group.threads[0]); });
    return groups;
}

std::string_view noun_for(Grouping grouping) {
    return grouping == Grouping::kThread ? "thread"
           : grouping == Grouping::kWait ? "kind"
                                         : "process";
}

Result<> write_groups(const Profile& profile, Grouping grouping, const TextOptions& options,
                      Output& output) {
    std::vector<Group> groups = find_groups(profile, grouping, options.metric);
    Page page(profile, options, output);
    page.heading("Total", "",
                 grouping == Grouping::kThread ? "Thread, and its process" : "Process");
    size_t shown = page.limited(groups.size());
    for (const Group& group : std::span(groups).first(shown))
        page.row(group.weight, std::nullopt, group.title, group.owner);
    page.omitted(groups.size() - shown, noun_for(grouping));
    return page.finish();
}

}  // namespace

Result<> write_processes(const Profile& profile, const TextOptions& options, Output& output) {
    return write_groups(profile, Grouping::kProcess, options, output);
}

Result<> write_threads(const Profile& profile, const TextOptions& options, Output& output) {
    return write_groups(profile, Grouping::kThread, options, output);
}

Result<> write_sections(const Profile& whole, Grouping grouping, const TextOptions& options,
                        Report report, Output& output) {
    std::optional<Profile> by_wait;
    if (grouping == Grouping::kWait) by_wait = with_thread_for_each_wait(whole);
    const Profile& profile = by_wait ? *by_wait : whole;
    std::vector<Group> groups = find_groups(profile, grouping, options.metric);
    int64_t total = 0;
    for (const Group& group : groups) total += group.weight;
    // A function has one name in all sections, so they get theirs from the whole.
    std::vector<std::string> names = shown_names(profile, options);
    TextOptions section_options = options;
    section_options.full_names = true;
    Page page(profile, options, output);
    size_t shown = page.limited(groups.size());
    for (size_t i = 0; i < shown; i++) {
        const Group& group = groups[i];
        SONDE_TRY(output.write(as_bytes(
            format("{}{}: {}, {:.1f}%\n", i == 0 ? "" : "\n", printable(group.full_title()),
                   profile.metrics[options.metric].text(group.weight),
                   100 * static_cast<double>(group.weight) / static_cast<double>(total)))));
        SONDE_TRY(report(excerpt(profile, group.threads, names), section_options, output));
    }
    page.omitted(groups.size() - shown, noun_for(grouping));
    return page.finish();
}

void put_groups_at_roots(Profile& profile, Grouping grouping) {
    Rerooter rerooter(profile);
    if (grouping == Grouping::kWait) {
        std::vector<Index> roots;
        std::map<std::string_view, Index> frames;
        for (std::string_view title : wait_titles(profile)) {
            auto [frame, is_new] = frames.try_emplace(title);
            if (is_new) frame->second = add_label_frame(profile, format("[{}]", title));
            roots.push_back(frame->second);
        }
        for (Thread& thread : profile.threads) {
            Samples& samples = thread.samples;
            for (size_t row = 0; row < samples.stack.size(); row++)
                samples.stack[row] =
                    rerooter.under(roots[samples.labels_at(row)], samples.stack[row]);
        }
        return;
    }
    std::vector<Index> process_frames;
    process_frames.reserve(profile.processes.size());
    for (const Process& process : profile.processes)
        process_frames.push_back(add_label_frame(profile, title_of(process)));
    for (Thread& thread : profile.threads) {
        Index root = grouping == Grouping::kThread ? add_label_frame(profile, title_of(thread))
                                                   : process_frames[thread.process];
        for (Index& stack : thread.samples.stack) stack = rerooter.under(root, stack);
    }
}

}  // namespace sonde::formats
