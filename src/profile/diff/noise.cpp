#include "profile/diff/noise.hpp"

#include <boost/math/special_functions/beta.hpp>
#include <cmath>
#include <numeric>

namespace sonde::diff {
namespace {

double variance_of(std::span<const double> values) {
    double mean = mean_of(values);
    double sum = 0;
    for (double value : values) sum += (value - mean) * (value - mean);
    return sum / static_cast<double>(values.size() - 1);
}

}  // namespace

double mean_of(std::span<const double> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double chance_of_difference(std::span<const double> before, std::span<const double> after,
                            double least_variance, double step, double bias) {
    if (before.size() < after.size()) std::swap(before, after);
    auto many = static_cast<double>(before.size());
    auto few = static_cast<double>(after.size());
    // Counts are whole, so a few samples more or less prove less than the normal curve says.
    double gap = std::abs(mean_of(after) - mean_of(before)) - step / few - bias;
    if (gap <= 0 || least_variance <= 0) return 1;
    if (many == 1) return std::erfc(gap / std::sqrt(4 * least_variance));

    // Welch's t-test. A side with one run is taken to vary as the other does.
    double first = std::max(variance_of(before), least_variance) / many;
    double second = few > 1 ? std::max(variance_of(after), least_variance) / few : first * many;
    double variance = first + second;
    double freedom =
        few > 1 ? variance * variance / (first * first / (many - 1) + second * second / (few - 1))
                : many - 1;
    using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
    return boost::math::ibeta(freedom / 2, 0.5, freedom / (freedom + gap * gap / variance),
                              InDoubles());
}

}  // namespace sonde::diff
