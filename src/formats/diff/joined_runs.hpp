#pragma once

#include "formats/diff/page.hpp"

namespace sonde::diff {

/// The value that stands for all of one run, in the metric of shares.
constexpr double kWholeShare = 1e12;

struct JoinedRuns {
    /// It has a thread for each side, and two columns of values: the sums over that side's runs of
    /// the amounts, and of the shares. Its functions are those that the comparison tells apart.
    profile::Profile profile;
    /// The comparison's code for each of those functions.
    std::vector<Index> codes;
};

/// A source file whose text differs between the runs becomes several files, so that no line of one
/// version is shown with the costs of another.
JoinedRuns join_runs(const Comparison& comparison, std::span<const Page::SummedRun> runs);

}  // namespace sonde::diff
