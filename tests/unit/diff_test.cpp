#include <random>

#include "profile/diff/comparison.hpp"
#include "profile/diff/noise.hpp"
#include "support.hpp"

namespace sonde::test {
namespace {

using diff::Side;

TEST(Noise, AgreesWithTablesOfStudentsT) {
    // Variances of 1 and a gap of 2.776 standard errors, the 5% point at 4 degrees of freedom.
    double gap = 2.776 * std::sqrt(2.0 / 3);
    EXPECT_NEAR(diff::chance_of_difference(std::array{1.0, 2.0, 3.0},
                                           std::array{1 + gap, 2 + gap, 3 + gap}, 1e-9, 0),
                0.05, 1e-4);
    EXPECT_NEAR(
        diff::chance_of_difference(std::array{0.0}, std::array{1.96 * std::sqrt(2.0)}, 1, 0), 0.05,
        1e-4);
}

struct Scenario {
    int old_runs = 1;
    int new_runs = 1;
    /// How much a whole run, and each function in it, varies beyond the noise of sampling.
    double jitter = 0;
    /// What the third of the functions, which has 5% of the time, is multiplied by.
    double factor = 1;
};

/// 20,000 samples over 300 functions, whose shares fall as 1/N.
profile::Profile make_run(double jitter, double factor, std::mt19937& random) {
    profile::Profile run{.metrics = {{"cpu", 1}}};
    profile::Samples& samples = run.threads.emplace_back().samples;
    samples.values.resize(1);
    std::normal_distribution<double> normal;
    double speed = 1 + jitter * normal(random);
    for (Index i = 0; i < 300; i++) {
        run.frames.push_back({run.functions.intern({run.strings.intern(std::to_string(i + 1))})});
        run.stacks.push_back({kNone, i});
        double mean =
            3183.0 / (i + 1) * speed * (1 + jitter * normal(random)) * (i == 2 ? factor : 1);
        samples.stack.push_back(i);
        samples.counts.push_back(std::poisson_distribution<uint32_t>(mean)(random));
        samples.values[0].push_back(samples.counts.back());
    }
    return run;
}

struct Rates {
    double any = 0;
    double third = 0;
};

Rates measure(Scenario scenario, int trials) {
    std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): a failure must repeat.
    Rates rates;
    for (int trial = 0; trial < trials; trial++) {
        diff::Comparison comparison(false);
        for (int run = 0; run < scenario.old_runs + scenario.new_runs; run++) {
            bool is_new = run >= scenario.old_runs;
            must(comparison.add(is_new ? Side::kNew : Side::kOld,
                                make_run(scenario.jitter, is_new ? scenario.factor : 1, random),
                                0));
        }
        diff::Differences found = comparison.judge();
        const diff::FunctionChange& first = found.functions[0];
        if (found.total.exceeds_noise || first.amount.exceeds_noise || first.share.exceeds_noise ||
            found.worst.growth > 0)
            rates.any += 1.0 / trials;
        if (first.name == "3" && (first.amount.exceeds_noise || first.share.exceeds_noise))
            rates.third += 1.0 / trials;
    }
    std::cout << scenario.old_runs << "+" << scenario.new_runs << " runs, x" << scenario.factor
              << ": any " << rates.any << ", the changed one " << rates.third << "\n";
    return rates;
}

TEST(Diff, RaisesFewFalseAlarms) {
    for (Scenario scenario : {Scenario{1, 1}, Scenario{1, 1, 0.03}, Scenario{1, 5},
                              Scenario{3, 3, 0.03}, Scenario{5, 5, 0.03}, Scenario{5, 2, 0.1}})
        EXPECT_LE(measure(scenario, 200).any, diff::Comparison::kFalseAlarms);
}

TEST(Diff, FindsAGrowthOfHalfInAFunctionWithATwentiethOfTheTime) {
    EXPECT_GE(measure({1, 1, 0, 1.5}, 100).third, 0.95);
    EXPECT_GE(measure({5, 5, 0.03, 1.5}, 100).third, 0.95);
}

}  // namespace
}  // namespace sonde::test
