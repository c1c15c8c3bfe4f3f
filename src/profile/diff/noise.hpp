#pragma once

#include <span>

namespace sonde::diff {

/// The chance of a difference between the means at least as large as this one, if both sides
/// measure the same thing. `least_variance` is what sampling alone gives one run, and `step` is
/// what one sample adds to a run. With one run on each side, no other noise can be seen. A
/// difference of up to `bias` proves nothing.
double chance_of_difference(std::span<const double> before, std::span<const double> after,
                            double least_variance, double step, double bias = 0);

double mean_of(std::span<const double> values);

}  // namespace sonde::diff
