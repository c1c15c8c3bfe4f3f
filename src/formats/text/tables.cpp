#include <algorithm>
#include <map>

#include "formats/text/page.hpp"
#include "journal/labels.hpp"
#include "profile/costs.hpp"

namespace sonde::formats {

using namespace profile;

Result<> write_top(const Profile& profile, const TextOptions& options, Output& output) {
    std::vector<Cost> costs = function_costs(profile, options.metric);
    std::vector<std::string> names = shown_names(profile, options);
    Page page(profile, options, output);
    page.heading("Self", "Total", "Function");
    size_t shown = page.limited(costs.size());
    for (const Cost& cost : std::span(costs).first(shown)) {
        page.row(cost.self, cost.total, names[cost.key], profile.library_name(cost.key));
    }
    page.omitted(costs.size() - shown, "function");
    return page.finish();
}

Result<> write_lines(const Profile& profile, const TextOptions& options, Output& output) {
    std::vector<LineCost> costs = line_costs(profile, options.metric);
    std::vector<std::string> names = shown_names(profile, options);
    Page page(profile, options, output);
    page.heading("Self", "Total", "Line");
    size_t shown = page.limited(costs.size());
    for (const auto& [function, file, line, cost, is_approximate] : std::span(costs).first(shown)) {
        std::string library(profile.library_name(function));
        std::string place = library.empty() ? "(no line)" : format("(no line in {})", library);
        if (line != 0)
            place = format("{}:{}{}", profile.strings[file], is_approximate ? "~" : "", line);
        page.row(cost.self, cost.total, place, names[function]);
    }
    page.omitted(costs.size() - shown, "line");
    return page.finish();
}

Result<> write_labels(const Profile& profile, const TextOptions& options, Output& output) {
    std::vector<int64_t> weights(profile.label_sets.size());
    for (const Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.labels.size(); row++)
            weights[thread.samples.labels[row]] += thread.samples.values[options.metric][row];
    }
    std::map<std::string_view, std::map<std::string_view, int64_t>> keys;
    for (Index set = 0; set < weights.size(); set++) {
        if (weights[set] == 0) continue;
        for (journal::Label label : journal::split_labels(profile.label_sets[set])) {
            // A hostile set may hold one label many times.
            int64_t& sum = keys[label.key][label.value];
            sum = std::min(sum + weights[set], kMaxAmount);
        }
    }
    Page page(profile, options, output);
    page.heading("Total", "", "Label");
    for (const auto& [key, values] : keys) {
        std::vector<std::pair<std::string_view, int64_t>> rows(values.begin(), values.end());
        std::ranges::sort(rows, {},
                          [](const auto& row) { return std::pair(-row.second, row.first); });
        size_t shown = page.limited(rows.size());
        for (auto [value, weight] : std::span(rows).first(shown))
            page.row(weight, std::nullopt, format("{}={}", key, value));
        page.omitted(rows.size() - shown, "value");
    }
    return page.finish();
}

}  // namespace sonde::formats
