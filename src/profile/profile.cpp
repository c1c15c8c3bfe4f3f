#include "profile/profile.hpp"

#include <algorithm>

#include "profile/heap.hpp"

namespace sonde::profile {

Category category_of(const Library& library) {
    if (library.kind == journal::ModuleKind::kKernel || library.in_kernel) return Category::kKernel;
    return library.kind == journal::ModuleKind::kAnonymous ? Category::kJit : Category::kUser;
}

uint8_t Profile::add_language(std::string_view name) {
    constexpr size_t kMostLanguages = 64;
    if (languages.size() >= kMostLanguages && std::ranges::count(languages, name) == 0)
        name = "Script";
    auto row = static_cast<uint8_t>(std::ranges::find(languages, name) - languages.begin());
    if (row == languages.size()) languages.emplace_back(name);
    return row;
}

std::string_view Library::debug_name() const {
    return object::file_name(debug_path.empty() ? path : debug_path);
}

std::string Library::breakpad_id() const {
    return debug_id.empty() ? object::debug_id_of(identity.build_id, 0) : debug_id;
}

bool Library::matches(const object::Ids& ids) const {
    if (!ids.debug_id.empty() && !debug_id.empty()) return ids.debug_id == debug_id;
    return !ids.code_id.empty() && to_upper(ids.code_id) == to_upper(code_id) &&
           (identity.names == 0 || identity.names == ids.stamp);
}

std::string Cut::function_name() const {
    return cause == journal::WalkEnd::kInKernel ? "[kernel]" : format("[cut: {}]", text);
}

const Cut* Profile::cut_of(Index function) const {
    auto found = cuts.find(function);
    return found != cuts.end() ? &found->second : nullptr;
}

std::string_view Profile::library_name(Index function) const {
    Index library = functions[function].library;
    return library == kNone ? std::string_view() : object::file_name(libraries[library].path);
}

bool has_times(const Profile& profile) {
    bool has_any = false;
    for (const Thread& thread : profile.threads) {
        if (!thread.samples.counts.empty() && thread.samples.freed_at.empty()) return false;
        has_any = has_any || (!thread.samples.time.empty() && thread.samples.time.back() != 0);
    }
    return has_any;
}

bool is_reserved_metric(std::string_view name) {
    return name.empty() || name == "cpu" || name == "wall" || name == "blocking" ||
           name == "samples" || std::ranges::count(kHeapMetricNames, name) != 0;
}

bool has_several_events(const Profile& profile) {
    return profile.metrics.size() > 1 &&
           std::ranges::any_of(profile.metrics, [](const Metric& metric) {
               return metric.unit == Metric::Unit::kCount && !is_reserved_metric(metric.name);
           });
}

Metric::Unit Metric::unit_named(std::string_view name) {
    auto found = std::ranges::find(kUnitNames, name);
    return found == kUnitNames.end() ? Unit::kCount : static_cast<Unit>(found - kUnitNames.begin());
}

std::string Metric::text(int64_t amount) const {
    if (unit == Unit::kNanoseconds) return duration_text(amount);
    auto size = static_cast<uint64_t>(amount);
    return unit == Unit::kBytes ? size_text(size) : with_commas(size);
}

void Samples::set_labels(size_t row, Index set) {
    if (set == labels_at(row)) return;
    labels.resize(std::max(labels.size(), row + 1));
    labels[row] = set;
}

void Samples::append(const Samples& from, size_t row) {
    if (!from.counts.empty() || !counts.empty()) {
        counts.resize(time.size(), 1);
        counts.push_back(static_cast<uint32_t>(from.count_at(row)));
    }
    if (!from.cpus.empty()) cpus.push_back(from.cpus[row]);
    if (!from.freed_at.empty() || !freed_at.empty()) {
        freed_at.resize(time.size());
        freed_at.push_back(from.freed_at.empty() ? 0 : from.freed_at[row]);
    }
    if (!from.frees.empty() || !frees.empty()) {
        frees.resize(time.size());
        frees.emplace_back(from.frees_at(row).begin(), from.frees_at(row).end());
    }
    if (!from.waits.empty() || !waits.empty()) {
        waits.resize(time.size());
        waits.push_back(from.waits.empty() ? WaitDetail{} : from.waits[row]);
    }
    set_labels(time.size(), from.labels_at(row));
    time.push_back(from.time[row]);
    stack.push_back(from.stack[row]);
    values.resize(from.values.size());
    for (size_t metric = 0; metric < values.size(); metric++)
        values[metric].push_back(from.values[metric][row]);
}

void Samples::merge(const Samples& added) {
    Samples old = std::exchange(*this, {});
    values.resize(old.values.size());
    size_t row = 0;
    for (size_t i = 0; i < added.time.size(); i++) {
        while (row < old.time.size() && old.time[row] <= added.time[i]) append(old, row++);
        append(added, i);
    }
    while (row < old.time.size()) append(old, row++);
}

Index Profile::metric_named(std::string_view name) const {
    auto found = std::ranges::find(metrics, name, &Metric::name);
    return found != metrics.end() ? static_cast<Index>(found - metrics.begin()) : kNone;
}

void Recording::warn(std::string_view warning) {
    // Comparing only with recent warnings keeps a file with millions of warnings quick to read.
    constexpr size_t kRecent = 256;
    auto recent = std::span(warnings).last(std::min(warnings.size(), kRecent));
    if (std::ranges::find(recent, warning) == recent.end()) warnings.emplace_back(warning);
}

Result<> check_limits(const Profile& profile) {
    std::vector<uint32_t> depths;
    depths.reserve(profile.stacks.size());
    for (const Stack& stack : profile.stacks) {
        depths.push_back(stack.parent == kNone ? 1 : depths[stack.parent] + 1);
        if (depths.back() > kMaxStackDepth) {
            return fail("it has a stack of over {} frames", with_commas(kMaxStackDepth));
        }
    }
    for (size_t metric = 0; metric < profile.metrics.size(); metric++) {
        int64_t interval = profile.metrics[metric].interval;
        if (interval <= 0 || interval > kMaxAmount)
            return fail("its sampling interval is out of range");
        int64_t remaining = kMaxAmount;
        for (const Thread& thread : profile.threads) {
            for (int64_t value : thread.samples.values[metric]) {
                if (value < 0 || value > remaining)
                    return fail("its sample weights are negative or too large");
                remaining -= value;
            }
        }
    }
    return {};
}

}  // namespace sonde::profile
