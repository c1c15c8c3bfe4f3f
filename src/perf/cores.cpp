#include "sonde/perf/cores.hpp"

#include <algorithm>

#include "perf/abi.hpp"
#include "perf/pmu.hpp"
#include "perf/words.hpp"
#include "sonde/perf/event.hpp"

namespace sonde::perf {

bool CoreKind::has_cpu(int cpu) const { return std::ranges::count(cpus, cpu) != 0; }

bool CoreKind::is_named_by(const Builder& event) const noexcept {
    const perf_event_attr& attributes = event.attributes();
    if (is_generic(attributes)) return attributes.config >> kPmuTypeShift == type;
    // One kind's type can be PERF_TYPE_RAW, which a raw event for all kinds has too.
    return attributes.type == type && (type != PERF_TYPE_RAW || !event.cpus().empty());
}

perf_event_attr CoreKind::own_version_of(perf_event_attr attributes) const noexcept {
    if (attributes.type == PERF_TYPE_RAW) {
        attributes.type = type;
    } else if (is_generic(attributes) && attributes.config >> kPmuTypeShift == 0) {
        attributes.config |= uint64_t{type} << kPmuTypeShift;
    }
    return attributes;
}

std::vector<CoreKind> core_kinds(Kernel& kernel) {
    Result<std::vector<int>> online = online_cpus(kernel);
    std::vector<CoreKind> kinds;
    for (const std::string& pmu : PmuEvent::all_pmus(kernel)) {
        // Only the PMUs of cores have this file. The others have "cpumask", if any.
        std::vector<int> cpus = parse_ranges(PmuEvent::file_of(pmu, "cpus", kernel).value_or(""));
        if (cpus.empty()) continue;
        if (online)
            std::erase_if(cpus, [&](int cpu) { return std::ranges::count(*online, cpu) == 0; });
        if (auto type = number_in(PmuEvent::file_of(pmu, "type", kernel).value_or("")))
            kinds.push_back({pmu, static_cast<uint32_t>(*type), std::move(cpus)});
    }
    if (kinds.size() < 2) kinds.clear();
    return kinds;
}

const CoreKind* kind_named_in(std::span<const Builder> group, std::span<const CoreKind> kinds) {
    for (const Builder& member : group) {
        for (const CoreKind& kind : kinds) {
            if (kind.is_named_by(member)) return &kind;
        }
    }
    return nullptr;
}

}  // namespace sonde::perf
