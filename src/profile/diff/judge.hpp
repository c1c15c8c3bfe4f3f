#pragma once

#include "profile/diff/runs.hpp"

namespace sonde::diff {

/// Means over each side's runs.
struct Change {
    double before = 0;
    double after = 0;
    /// Of a difference this large if nothing had changed.
    double chance = 1;
    bool exceeds_noise = false;

    double growth() const { return after - before; }
};

/// Decides which differences between the old and the new runs exceed the noise.
///
/// It follows Bonferroni's rule, with weights: each test gets a part of kFalseAlarms. The total,
/// the functions' amounts and their shares get a third each. Half of a third is divided equally
/// among the functions, and half in proportion to their size, so that a long tail of small
/// functions does not hide a change in a large one. That is fair, since size says nothing about a
/// difference.
class Judge {
public:
    /// The chance that anything at all is marked when nothing has changed.
    static constexpr double kFalseAlarms = 0.05;

    /// One run a side cannot show how much runs vary, so these standard deviations are assumed. The
    /// second is for times that include waiting, which depend more on what else the machine does.
    static constexpr double kAssumedVariation = 0.05;
    static constexpr double kAssumedVariationOfWaits = 0.15;

    /// `functions` are all that will be judged. Each side must have a run, and `runs` must outlive
    /// the judge.
    Judge(const Runs& runs, std::span<const Series> functions);

    Change total() const;
    Change elapsed() const;
    Change amount(const Series& function) const;
    /// From 0 to 1.
    Change share(const Series& function) const;
    /// Judges a sum of several functions by the standard for `function`, which is one of them.
    Change amount(const Series& sum, const Series& function) const;

    /// The standard deviation that is assumed for amounts, as a part of their size. It is 0 where
    /// the runs show it themselves.
    double assumed_variation() const;

private:
    struct Noise {
        /// The least variance of one run's value.
        double variance = 0;
        /// What one sample adds to it.
        double step = 0;
        /// The difference that the way of recording may cause, however many runs there are.
        double bias = 0;
    };

    template <class ValueOf, class NoiseAt>
    Change compare(ValueOf value_of, NoiseAt noise_at, double false_alarms) const;
    Noise noise_of_amount(double mean, double step) const;
    double grain_of(const Series& function) const;
    double false_alarms_for(const Series& function) const;

    const Runs& runs_;
    /// As a part of the total.
    double bias_ = 0;
    double mean_total_ = 0;
    double function_count_ = 0;
    double sum_of_functions_ = 0;
};

}  // namespace sonde::diff
