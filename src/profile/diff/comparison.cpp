#include "profile/diff/comparison.hpp"

#include <algorithm>
#include <cmath>

namespace sonde::diff {
namespace {

double growth_beyond_noise(const Change& change) {
    return change.exceeds_noise ? std::max(change.growth(), 0.0) / std::max(change.before, 1.0) : 0;
}

}  // namespace

Tree Comparison::shown_tree() const {
    return {runs_, [&](Index code) { return runs_.shown_as(code); }, false};
}

profile::CallTree Comparison::tree(Side side) const {
    Tree shown = shown_tree();
    std::vector<double> sums(shown.nodes().size());
    for (const Run& run : runs_.all()) {
        if (run.side != side) continue;
        std::vector<Sum> weights = shown.weights(run);
        for (size_t node = 0; node < sums.size(); node++) sums[node] += weights[node].amount;
    }
    profile::CallTree tree{{shown.nodes().begin(), shown.nodes().end()}};
    auto count = static_cast<double>(runs_.count(side));
    for (double sum : sums) tree.self.push_back(std::llround(sum / count));
    return tree;
}

std::vector<StackChange> Comparison::judge_stacks() const {
    Tree shown = shown_tree();
    std::vector<Series> sums(shown.nodes().size(), Series(runs_.all().size()));
    for (size_t run = 0; run < runs_.all().size(); run++) {
        std::vector<Sum> weights = shown.weights(runs_.all()[run]);
        for (size_t node = sums.size(); node-- > 0;) {
            sums[node][run] = weights[node];
            if (Index parent = shown.nodes()[node].parent; parent != kNone)
                weights[parent] += weights[node];
        }
    }
    return judge_together(sums);
}

std::vector<StackChange> Comparison::judge_functions(bool is_inclusive) const {
    return judge_together(shown_tree().sums(is_inclusive));
}

std::vector<StackChange> Comparison::judge_together(std::span<const Series> sums) const {
    Judge judge(runs_, sums);
    std::vector<StackChange> changes;
    changes.reserve(sums.size());
    for (const Series& sum : sums) changes.push_back({judge.amount(sum), judge.share(sum)});
    return changes;
}

bool Comparison::compares_elapsed_times() const {
    return is_whole_ && runs_.metric().name == "cpu" &&
           std::ranges::all_of(runs_.all(), [](const Run& run) { return run.elapsed > 0; });
}

Differences Comparison::judge() const {
    std::vector<Series> sums = shown_tree().sums(is_inclusive_);
    Judge judge(runs_, sums);
    Differences result{runs_.metric(),
                       {runs_.count(Side::kOld), runs_.count(Side::kNew)},
                       judge.assumed_variation(),
                       judge.total()};
    for (Index code = 0; code < sums.size(); code++) {
        Change amount = judge.amount(sums[code]);
        if (amount.before + amount.after == 0) continue;
        result.functions.push_back(
            {name(code), runs_.codes()[code].library, amount, judge.share(sums[code])});
    }
    std::ranges::sort(result.functions, {}, [](const FunctionChange& function) {
        return std::tuple(!function.amount.exceeds_noise && !function.share.exceeds_noise,
                          -std::abs(function.amount.growth()), std::string_view(function.name));
    });

    result.worst = {Regression::Subject::kTotal, growth_beyond_noise(result.total)};
    if (auto function = find_slower_function(runs_, is_inclusive_, result.worst.growth))
        result.worst = *std::move(function);
    if (!compares_elapsed_times()) return result;
    result.elapsed = judge.elapsed();
    if (double growth = growth_beyond_noise(*result.elapsed); growth > result.worst.growth)
        result.worst = {Regression::Subject::kElapsed, growth};
    return result;
}

}  // namespace sonde::diff
