#include "import/perf_data/parts.hpp"

#include <algorithm>

namespace sonde::perf_data {
namespace {

/// The upper half of these events' config can name one kind of core.
bool can_name_core_kind(const perf_event_attr& attributes) {
    return attributes.type == PERF_TYPE_HARDWARE || attributes.type == PERF_TYPE_HW_CACHE;
}

/// 0 for all.
uint64_t core_kind_of(const perf_event_attr& attributes) {
    return can_name_core_kind(attributes) ? attributes.config >> 32 : 0;
}

bool overlap(const perf_event_attr& a, const perf_event_attr& b) {
    bool share_cores =
        core_kind_of(a) == core_kind_of(b) || core_kind_of(a) == 0 || core_kind_of(b) == 0;
    return share_cores &&
           ((!a.exclude_user && !b.exclude_user) || (!a.exclude_kernel && !b.exclude_kernel));
}

}  // namespace

std::vector<Index> choose_parts(const Header& header, std::vector<Index> candidates) {
    // Far more than any machine has, so that a hostile header takes little time.
    constexpr size_t kMostParts = 16;
    auto attributes_of = [&](Index event) -> const perf_event_attr& {
        return header.events[event].attributes;
    };
    std::ranges::stable_partition(candidates, [&](Index event) {
        return !attributes_of(event).exclude_user && !attributes_of(event).exclude_kernel;
    });
    std::vector<Index> parts;
    for (Index event : candidates) {
        if (parts.size() < kMostParts && std::ranges::none_of(parts, [&](Index part) {
                return overlap(attributes_of(part), attributes_of(event));
            }))
            parts.push_back(event);
    }
    return parts;
}

bool count_the_same(const perf_event_attr& a, const perf_event_attr& b) {
    uint64_t mask = can_name_core_kind(a) ? UINT32_MAX : UINT64_MAX;
    return a.type == b.type && (a.config & mask) == (b.config & mask) && a.config1 == b.config1 &&
           a.config2 == b.config2;
}

}  // namespace sonde::perf_data
