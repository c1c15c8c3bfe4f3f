#include "app/top/figures/short_name_cache.hpp"

#include "formats/text/names/names.hpp"

namespace sonde::top {

const std::string& ShortNameCache::alone(const std::string& full_name) {
    auto [entry, is_new] = alone_.try_emplace(full_name);
    if (is_new) entry->second = formats::short_names(std::array{std::string_view(full_name)})[0];
    return entry->second;
}

std::vector<std::string> ShortNameCache::names_of(const profile::Profile& profile) {
    constexpr size_t kMostUnused = 20'000;
    if (alone_.size() > profile.functions.size() + kMostUnused) *this = {};
    std::vector<bool> is_script(profile.functions.size());
    for (const profile::Frame& frame : profile.frames) {
        if (frame.category == profile::Category::kScript) is_script[frame.function] = true;
    }
    std::vector<std::string> names;
    HashMap<std::string, std::vector<Index>> namesakes;
    for (Index function = 0; function < profile.functions.size(); function++) {
        const std::string& full_name = profile.function_name(function);
        names.push_back(is_script[function] ? full_name : alone(full_name));
        if (!is_script[function]) namesakes[names.back()].push_back(function);
    }
    for (auto& [shared, functions] : namesakes) {
        if (functions.size() == 1) continue;
        auto name_of = [&](Index function) {
            return std::string_view(profile.function_name(function));
        };
        std::ranges::sort(functions, {}, name_of);
        std::vector<std::string_view> members(functions.size());
        std::ranges::transform(functions, members.begin(), name_of);
        Family& family = families_[shared];
        if (!std::ranges::equal(family.full_names, members))
            family = {std::vector<std::string>(members.begin(), members.end()),
                      formats::short_names(members)};
        for (size_t i = 0; i < functions.size(); i++) names[functions[i]] = family.short_names[i];
    }
    return names;
}

}  // namespace sonde::top
