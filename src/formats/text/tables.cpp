#include "formats/text/page.hpp"
#include "profile/costs.hpp"

namespace sonde::formats {

using namespace profile;

Result<> write_top(const Profile& profile, const TextOptions& options, Output& output) {
    std::vector<Cost> costs = function_costs(profile, options.metric);
    Page page(profile, options, output);
    page.heading("Self", "Total", "Function");
    size_t shown = page.limited(costs.size());
    for (const Cost& cost : std::span(costs).first(shown)) {
        page.row(cost.self, cost.total, profile.function_name(cost.key), page.library_of(cost.key));
    }
    page.omitted(costs.size() - shown, "function");
    return page.finish();
}

Result<> write_lines(const Profile& profile, const TextOptions& options, Output& output) {
    Interned<std::array<Index, 3>> places;
    std::vector<Cost> costs =
        costs_by(profile, options.metric, profile.frames.size(), [&](Index index) {
            const Frame& frame = profile.frames[index];
            return places.intern({frame.function, frame.line == 0 ? 0 : frame.file, frame.line});
        });
    std::erase_if(costs, [](const Cost& cost) { return cost.self == 0; });
    Page page(profile, options, output);
    page.heading("Self", "Total", "Line");
    size_t shown = page.limited(costs.size());
    for (const Cost& cost : std::span(costs).first(shown)) {
        auto [function, file, line] = places[cost.key];
        std::string place = line != 0 ? format("{}:{}", profile.strings[file], line)
                                      : format("(no line in {})", page.library_of(function));
        page.row(cost.self, cost.total, place, profile.function_name(function));
    }
    page.omitted(costs.size() - shown, "line");
    return page.finish();
}

}  // namespace sonde::formats
