#include "app/top/figures/tables.hpp"

#include "formats/text/names/names.hpp"
#include "profile/costs.hpp"
#include "profile/filter.hpp"
#include "profile/views.hpp"

namespace sonde::top {
namespace {

using profile::Profile;

std::string function_key(const Profile& profile, Index index) {
    const profile::Function& function = profile.functions[index];
    std::string key = profile.function_name(index) + '\0' + profile.strings[function.file];
    if (function.library == kNone) return key;
    const profile::Library& library = profile.libraries[function.library];
    return key + '\0' + library.path + '\0' + to_hex(library.identity.build_id);
}

std::string thread_key(uint64_t id) { return format("thread {}", id); }
std::string process_key(uint64_t id) { return format("process {}", id); }

std::vector<Row> function_rows(const Profile& profile, std::span<const std::string> short_names,
                               std::span<const profile::Cost> costs) {
    std::vector<Row> rows;
    for (const profile::Cost& cost : costs) {
        if (cost.total == 0) continue;
        const std::string& name = profile.function_name(cost.key);
        // A script has a file in place of a library.
        const profile::Function& function = profile.functions[cost.key];
        std::string_view owner = function.library != kNone
                                     ? profile.library_name(cost.key)
                                     : base_name(profile.strings[function.file]);
        rows.push_back({function_key(profile, cost.key), short_names[cost.key], name,
                        std::string(owner), cost.self, cost.total});
    }
    return rows;
}

Row task_row(std::string key, const std::string& title, std::string owner, int64_t weight) {
    return {std::move(key), title, title, std::move(owner), weight, weight};
}

}  // namespace

const std::string& Row::typed_name() const {
    if (typed_name_cache.empty()) typed_name_cache = formats::typed_name(full_name);
    return typed_name_cache;
}

std::vector<Row> list_functions(const Profile& profile, std::span<const std::string> short_names,
                                Index metric) {
    return function_rows(profile, short_names, function_costs(profile, metric));
}

std::vector<Row> list_callers(const Profile& profile, std::span<const std::string> short_names,
                              Index metric, std::span<const std::string> path) {
    std::vector<Index> functions(path.size(), kNone);
    for (Index function = 0; function < profile.functions.size(); function++) {
        std::string key = function_key(profile, function);
        for (size_t step = 0; step < path.size(); step++) {
            if (key == path[step]) functions[step] = function;
        }
    }
    auto tree = profile::CallTree::of(
        profile, metric, [](Index function) { return function; },
        profile::CallTree::Recursion::kFolded);

    // Each call of the function gets what lies below it, up to its next call.
    std::vector<int64_t> totals = tree.self;
    std::vector<profile::Cost> costs(profile.functions.size());
    for (Index call = next_index(tree.nodes); call-- > 0;) {
        if (auto [parent, function] = tree.nodes[call]; function != functions[0]) {
            if (parent != kNone) totals[parent] += totals[call];
            continue;
        }
        Index node = call;
        for (Index expected : functions)
            node = node != kNone && tree.nodes[node].frame == expected ? tree.nodes[node].parent
                                                                       : kNone;
        if (node == kNone) continue;
        profile::Cost& cost = costs[tree.nodes[node].frame];
        cost = {tree.nodes[node].frame, cost.self + tree.self[call], cost.total + totals[call]};
    }
    return function_rows(profile, short_names, costs);
}

std::vector<Row> list_threads(const Stretch& stretch, Index metric) {
    const Profile& profile = stretch.profile;
    std::vector<Row> rows;
    for (size_t i = 0; i < profile.threads.size(); i++) {
        const profile::Thread& thread = profile.threads[i];
        if (int64_t weight = thread_weight(thread, metric); weight != 0)
            rows.push_back(task_row(thread_key(stretch.thread_ids[i]), title_of(thread),
                                    title_of(profile.processes[thread.process]), weight));
    }
    return rows;
}

std::vector<Row> list_processes(const Stretch& stretch, Index metric) {
    const Profile& profile = stretch.profile;
    std::vector<int64_t> weights(profile.processes.size());
    for (const profile::Thread& thread : profile.threads)
        weights[thread.process] += thread_weight(thread, metric);
    std::vector<Row> rows;
    for (size_t i = 0; i < weights.size(); i++) {
        if (weights[i] != 0)
            rows.push_back(task_row(process_key(stretch.process_ids[i]),
                                    title_of(profile.processes[i]), "", weights[i]));
    }
    return rows;
}

void keep_task(Stretch& stretch, std::string_view key) {
    std::vector<uint64_t> thread_ids;
    std::vector<uint64_t> process_ids;
    std::vector<bool> is_wanted;
    for (size_t i = 0; i < stretch.thread_ids.size(); i++) {
        uint64_t thread = stretch.thread_ids[i];
        uint64_t process = stretch.process_ids[stretch.profile.threads[i].process];
        is_wanted.push_back(key == thread_key(thread) || key == process_key(process));
        if (!is_wanted.back()) continue;
        thread_ids.push_back(thread);
        process_ids = {process};
    }
    keep_threads(stretch.profile, is_wanted);
    stretch.thread_ids = std::move(thread_ids);
    stretch.process_ids = std::move(process_ids);
}

}  // namespace sonde::top
