#include "debuginfo/listing/embedding.hpp"

#include "debuginfo/listing/listings.hpp"

namespace sonde::debuginfo {
namespace {

/// For each metric, so many functions are listed by their own cost, and as many by their total.
constexpr size_t kListedFunctions = 100;
constexpr size_t kMostInstructions = 300'000;

std::vector<Index> costliest_functions(const profile::Profile& profile) {
    Interned<Index> functions;
    auto add_first = [&](std::span<const profile::Cost> costs) {
        for (size_t i = 0; i < std::min(costs.size(), kListedFunctions); i++)
            functions.intern(costs[i].key);
    };
    std::vector<std::vector<profile::Cost>> by_metric;
    for (Index metric = 0; metric < profile.metrics.size(); metric++)
        add_first(by_metric.emplace_back(function_costs(profile, metric)));
    for (std::vector<profile::Cost>& costs : by_metric) {
        std::ranges::sort(costs, {},
                          [](const auto& cost) { return std::pair(-cost.total, cost.key); });
        add_first(costs);
    }
    return functions.release();
}

}  // namespace

void embed_listings(profile::Profile& profile, const Options& options) {
    Feedback quiet;
    Finder finder(options, quiet);
    std::vector<Index> functions = costliest_functions(profile);
    auto listings = read_listings(profile, functions, finder, quiet);
    size_t quota = kMostInstructions;
    for (size_t i = 0; i < functions.size(); i++) {
        if (!listings[i]) {
            profile.listing_refusals[functions[i]] = listings[i].error().message;
        } else if (listings[i]->instructions.size() <= quota) {
            quota -= listings[i]->instructions.size();
            profile.listings[functions[i]] =
                std::make_shared<profile::Listing>(*std::move(listings[i]));
        }
    }
}

}  // namespace sonde::debuginfo
