#pragma once

#include "profile/diff/comparison.hpp"

namespace sonde::diff {

/// The viewer with a comparison in it. It shows the stacks of all runs as one profile, whose two
/// threads are the old runs and the new ones.
class Page {
public:
    /// Call it for each run that the comparison has accepted, in the same order. The profile may
    /// have source text.
    void add(Side side, profile::Profile profile, Index metric);

    /// `notes` are added to the page's summary.
    Result<> write(const Comparison& comparison, std::string title,
                   std::span<const std::string> notes, Output& output) const;

    /// A run without its samples.
    struct SummedRun {
        Side side = Side::kOld;
        profile::Profile profile;
        /// By stack. One more at the end is for the samples that have no stack.
        std::vector<int64_t> weights;
    };

private:
    std::vector<SummedRun> runs_;
};

}  // namespace sonde::diff
