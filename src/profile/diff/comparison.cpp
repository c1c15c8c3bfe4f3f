#include "profile/diff/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "profile/diff/noise.hpp"
#include "profile/heap.hpp"

namespace sonde::diff {

using namespace profile;

double Differences::worst_growth() const {
    double worst = total.exceeds_noise ? total.growth() : 0;
    for (const FunctionChange& function : functions) {
        if (function.amount.exceeds_noise) worst = std::max(worst, function.amount.growth());
    }
    return std::max(worst, 0.0) / std::max(total.before, 1.0);
}

Result<> Comparison::add(Side side, const Profile& profile, Index metric) {
    const Metric& measured = profile.metrics[metric];
    if (runs_.empty()) metric_ = measured;
    if (measured.name != metric_.name || measured.unit != metric_.unit)
        return fail(
            "it measures {}, and the runs before it {}. If they have a metric in common, give it "
            "as --metric",
            measured.name, metric_.name);
    Run run{side};
    for (const Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.stack.size(); row++) {
            auto weight = static_cast<double>(thread.samples.values[metric][row]);
            if (weight == 0) continue;
            run.total += weight;
            run.grain += weight * weight / samples_behind(profile, thread.samples, row, metric);
        }
    }
    // A heap may well be empty before it grows.
    if (run.total == 0 && !is_heap_metric(measured)) return fail("it has no samples");
    run.grain /= std::max(run.total, 1.0);
    // Sampling by bytes never varies by more than this, and recording every block not at all.
    if (auto interval = profile.recording.heap_interval;
        interval != 0 && is_heap_metric(measured) && measured.unit == Metric::Unit::kBytes)
        run.grain = std::min(run.grain, static_cast<double>(interval));

    std::vector<Index> keys;
    for (Index function = 0; function < profile.functions.size(); function++) {
        keys.push_back(names_.intern(profile.function_name(function)));
        libraries_[keys.back()] = profile.library_name(function);
    }
    run.amounts.resize(names_.size());
    auto key_of_frame = [&](Index frame) { return keys[profile.frames[frame].function]; };
    for (const Cost& cost : costs_by(profile, metric, names_.size(), key_of_frame))
        run.amounts[cost.key] = static_cast<double>(is_inclusive_ ? cost.total : cost.self);
    runs_.push_back(std::move(run));

    CallTree calls = CallTree::of(profile, metric, [&](Index function) { return keys[function]; });
    std::vector<Index> places;
    for (size_t node = 0; node < calls.nodes.size(); node++) {
        auto [parent, key] = calls.nodes[node];
        places.push_back(nodes_.intern({parent == kNone ? kNone : places[parent], key}));
        for (std::vector<double>& sums : node_sums_) sums.resize(nodes_.size());
        node_sums_[raw(side)][places.back()] += static_cast<double>(calls.self[node]);
    }
    return {};
}

size_t Comparison::run_count(Side side) const {
    return static_cast<size_t>(std::ranges::count(runs_, side, &Run::side));
}

CallTree Comparison::tree(Side side) const {
    CallTree tree{{nodes_.begin(), nodes_.end()}};
    auto count = static_cast<double>(run_count(side));
    for (double sum : node_sums_[raw(side)]) tree.self.push_back(std::llround(sum / count));
    return tree;
}

template <class ValueOf>
Change Comparison::compare(ValueOf value_of, bool is_share) const {
    std::array<std::vector<double>, 2> values;
    double sum = 0;
    double step = 0;
    for (const Run& run : runs_) {
        double scale = is_share ? std::max(run.total, 1.0) : 1;
        sum += values[raw(run.side)].emplace_back(value_of(run) / scale);
        step = std::max(step, run.grain / scale);
    }
    // If nothing has changed, all runs together give the best estimate of the true value.
    double mean = sum / static_cast<double>(runs_.size());
    double variance = step * mean * (is_share ? 1 - mean : 1);
    return {mean_of(values[0]), mean_of(values[1]),
            chance_of_difference(values[0], values[1], variance, step)};
}

Differences Comparison::judge() const {
    Differences result{metric_,
                       {run_count(Side::kOld), run_count(Side::kNew)},
                       compare([](const Run& run) { return run.total; }, false)};
    double all = 0;
    for (Index key = 0; key < names_.size(); key++) {
        auto amount_of = [&](const Run& run) {
            return key < run.amounts.size() ? run.amounts[key] : 0;
        };
        Change amount = compare(amount_of, false);
        if (amount.before + amount.after == 0) continue;
        all += amount.before + amount.after;
        result.functions.push_back(
            {names_[key], libraries_.at(key), amount, compare(amount_of, true)});
    }

    // Bonferroni's rule, with weights: each test gets a part of kFalseAlarms. The total, the
    // amounts and the shares get a third each. Half of a third is divided equally among the
    // functions, and half in proportion to their size, so that a long tail of small functions does
    // not hide a change in a large one. That is fair, since size says nothing about a difference.
    double third = kFalseAlarms / 3;
    result.total.exceeds_noise = result.total.chance < third;
    for (FunctionChange& function : result.functions) {
        double part = (function.amount.before + function.amount.after) / all +
                      1 / static_cast<double>(result.functions.size());
        for (Change* change : {&function.amount, &function.share})
            change->exceeds_noise = change->chance < third * part / 2;
    }
    std::ranges::sort(result.functions, {}, [](const FunctionChange& function) {
        return std::tuple(!function.amount.exceeds_noise && !function.share.exceeds_noise,
                          -std::abs(function.amount.growth()), std::string_view(function.name));
    });
    return result;
}

}  // namespace sonde::diff
