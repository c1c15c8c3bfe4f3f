#include "engines/choice.hpp"

#include <algorithm>

namespace sonde::engines {
namespace {

bool fits(const EngineKind& kind, const Request& request) {
    const Abilities& abilities = kind.abilities;
    return abilities.scopes.has(request.scope) && abilities.measures.has(request.measure) &&
           (request.is_automatic() ? abilities.intrusion != Intrusion::kHarmful
                                   : kind.name == request.engine);
}

}  // namespace

std::vector<const EngineKind*> candidates(std::span<const EngineKind> kinds,
                                          const Request& request) {
    auto rank = [&](const EngineKind* kind) {
        return std::pair(kind->abilities.intrusion,
                         -kind->abilities.features.count_shared_with(request.wanted_features));
    };
    std::vector<const EngineKind*> ranked;
    for (const EngineKind& kind : kinds) {
        if (fits(kind, request))
            ranked.insert(std::ranges::upper_bound(ranked, rank(&kind), {}, rank), &kind);
    }
    return ranked;
}

Choice choose_engine(std::span<const EngineKind> kinds, const Request& request, Feedback& feedback,
                     std::vector<Rejection> rejected) {
    for (const EngineKind* kind : candidates(kinds, request)) {
        if (std::ranges::count(rejected, kind, &Rejection::kind) != 0) continue;
        Opened opened = kind->open(request, feedback);
        if (opened) return {kind, *std::move(opened), std::move(rejected)};
        rejected.push_back({kind, opened.error()});
    }
    return {.rejected = std::move(rejected)};
}

}  // namespace sonde::engines
