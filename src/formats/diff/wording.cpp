#include "formats/diff/wording.hpp"

#include <cmath>

#include "formats/text/names/names.hpp"

namespace sonde::diff {

std::string amount_text(const profile::Metric& metric, double amount) {
    return metric.text(std::llround(amount));
}

std::string ratio_text(const Change& change) {
    if (change.before == 0) return change.after == 0 ? "+0.0%" : "new";
    double percent = 100 * change.growth() / change.before;
    return percent < 1000 ? format("{:+.1f}%", percent)
                          : format("{:.0f}x", change.after / change.before);
}

std::vector<std::string> shown_names(const Differences& differences,
                                     const formats::TextOptions& options) {
    std::vector<std::string_view> names;
    names.reserve(differences.functions.size());
    for (const FunctionChange& function : differences.functions) names.emplace_back(function.name);
    return options.full_names ? std::vector<std::string>(names.begin(), names.end())
                              : formats::short_names(names);
}

}  // namespace sonde::diff
