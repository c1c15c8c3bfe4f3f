#include "formats/listing/sums.hpp"

namespace sonde::formats {

ListingSums::ListingSums(const profile::Profile& profile, Index metric,
                         const profile::Listing& listing)
    : code(group_costs(profile, metric, listing,
                       std::vector<Index>(listing.instructions.size()))[0]),
      instructions(instruction_costs(profile, metric, listing)),
      callees(callees_of(profile, metric, listing)) {
    for (const profile::Cost& cost : function_costs(profile, metric)) {
        if (cost.key == listing.function) function = cost;
    }
    Interned<std::pair<Index, uint32_t>> places;
    std::vector<Index> groups;
    for (const profile::Listing::Instruction& instruction : listing.instructions) {
        const profile::Listing::Level& place = instruction.levels[0];
        groups.push_back(places.intern({place.file, place.line}));
        if (groups.back() == lines.size()) lines.push_back({place});
    }
    std::vector<profile::CodeCost> costs = group_costs(profile, metric, listing, groups);
    for (size_t i = 0; i < lines.size(); i++) lines[i].cost = costs[i];
    std::ranges::sort(lines, {}, [](const Line& line) {
        return std::tuple(line.place.line == 0, line.place.file, line.place.line);
    });
}

}  // namespace sonde::formats
