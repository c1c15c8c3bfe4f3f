#pragma once

#include "profile/diff/runs.hpp"

namespace sonde::diff {

/// The runs' call tree, in which some functions count as others.
class Tree {
public:
    /// A function that `code_for` replaces merges with a caller that has the same replacement. One
    /// for which it gives kNone counts as part of its caller. If `has_root`, every stack starts at
    /// `Runs::kNoCode`, which then serves as the caller of last resort. `runs` must outlive the
    /// tree.
    Tree(const Runs& runs, const std::function<Index(Index code)>& code_for, bool has_root);

    /// Parents come before their children.
    std::span<const profile::Stack> nodes() const { return nodes_; }
    /// Each node's own weight in one run.
    std::vector<Sum> weights(const Run& run) const;
    /// By code. With `is_inclusive`, a function's amount includes its callees'.
    std::vector<Series> sums(bool is_inclusive) const;

private:
    const Runs& runs_;
    std::vector<profile::Stack> nodes_;
    /// Indexed by the runs' own nodes.
    std::vector<Index> node_of_;
};

}  // namespace sonde::diff
