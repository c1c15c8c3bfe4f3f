#include "profile/diff/judge.hpp"

#include <algorithm>

#include "profile/diff/noise.hpp"
#include "profile/heap.hpp"

namespace sonde::diff {
namespace {

constexpr double kThird = Judge::kFalseAlarms / 3;
/// Engines differ in how much they slow a program, and in where they charge that.
constexpr double kBiasOfEngines = 0.05;

/// A thread that is stopped loses its CPU to other programs, which can double its time. Then the
/// difference is this part of the mean.
constexpr double kBiasOfStops = 2.0 / 3;

double bias_of(const Runs& runs, bool includes_waits) {
    if (includes_waits && runs.differ_in_stops()) return kBiasOfStops;
    return runs.are_recorded_alike() ? 0 : kBiasOfEngines;
}

double squared(double value) { return value * value; }

Sum sum_of(const Series& series) {
    Sum all;
    for (const Sum& sum : series) all += sum;
    return all;
}

}  // namespace

Judge::Judge(const Runs& runs, std::span<const Series> functions)
    : runs_(runs), bias_(bias_of(runs, runs.metric().name == "wall")) {
    for (const Run& run : runs.all())
        mean_total_ += run.total.amount / static_cast<double>(runs.all().size());
    for (const Series& function : functions) {
        double amount = sum_of(function).amount;
        function_count_ += amount > 0 ? 1 : 0;
        sum_of_functions_ += amount;
    }
}

/// `value_of` gets the number of a run, and `noise_at` the true value.
template <class ValueOf, class NoiseAt>
Change Judge::compare(ValueOf value_of, NoiseAt noise_at, double false_alarms) const {
    std::array<std::vector<double>, 2> values;
    double sum = 0;
    for (size_t run = 0; run < runs_.all().size(); run++)
        sum += values[raw(runs_.all()[run].side)].emplace_back(value_of(run));
    // If nothing has changed, all runs together give the best estimate of the true value.
    Noise noise = noise_at(sum / static_cast<double>(runs_.all().size()));
    double chance =
        chance_of_difference(values[0], values[1], noise.variance, noise.step, noise.bias);
    return {mean_of(values[0]), mean_of(values[1]), chance, chance < false_alarms};
}

double Judge::assumed_variation() const {
    // The same work allocates the same, however fast the machine is.
    if (runs_.all().size() > 2 || profile::is_heap_metric(runs_.metric())) return 0;
    return runs_.metric().name == "wall" ? kAssumedVariationOfWaits : kAssumedVariation;
}

Judge::Noise Judge::noise_of_amount(double mean, double step) const {
    return {step * mean + squared(assumed_variation() * mean), step, bias_ * mean_total_};
}

/// A function that has only light samples, or none, may have missed a heavy one by chance.
double Judge::grain_of(const Series& function) const {
    Sum all = sum_of(function);
    double grain = all.variance / std::max(all.amount, 1.0);
    for (const Run& run : runs_.all()) grain = std::max(grain, run.grain);
    return grain;
}

double Judge::false_alarms_for(const Series& function) const {
    return kThird / 2 *
           (sum_of(function).amount / std::max(sum_of_functions_, 1.0) +
            1 / std::max(function_count_, 1.0));
}

Change Judge::total() const {
    double step = 0;
    for (const Run& run : runs_.all())
        step = std::max(step, run.total.variance / std::max(run.total.amount, 1.0));
    return compare([&](size_t run) { return runs_.all()[run].total.amount; },
                   [&](double mean) { return noise_of_amount(mean, step); }, kThird);
}

Change Judge::elapsed() const {
    // A recording begins a little before its program, and notices its end a little late.
    constexpr double kSlack = 10 * kMillisecond;
    constexpr double kLeastVariation = 0.005;
    double variation = runs_.all().size() > 2 ? kLeastVariation : kAssumedVariationOfWaits;
    auto noise_at = [&](double mean) {
        return Noise{.variance = squared(variation * mean),
                     .bias = kSlack + bias_of(runs_, true) * mean};
    };
    return compare([&](size_t run) { return static_cast<double>(runs_.all()[run].elapsed); },
                   noise_at, kThird);
}

Change Judge::amount(const Series& function) const { return amount(function, function); }

Change Judge::amount(const Series& sum, const Series& function) const {
    return compare([&](size_t run) { return sum[run].amount; },
                   [&](double mean) { return noise_of_amount(mean, grain_of(sum)); },
                   false_alarms_for(function));
}

Change Judge::share(const Series& function) const {
    auto total_of = [&](size_t run) { return std::max(runs_.all()[run].total.amount, 1.0); };
    double grain = grain_of(function);
    double step = 0;
    for (size_t run = 0; run < function.size(); run++) step = std::max(step, grain / total_of(run));
    auto noise_at = [&](double mean) {
        double spread = mean * (1 - mean);
        return Noise{step * spread + squared(assumed_variation() * spread), step, bias_};
    };
    return compare([&](size_t run) { return function[run].amount / total_of(run); }, noise_at,
                   false_alarms_for(function));
}

}  // namespace sonde::diff
