#pragma once

#include "profile/costs.hpp"

namespace sonde::formats {

/// A call tree, seen from its leaves. Written out, it could have as many nodes as the square of the
/// tree's depth. So the stacks are only sorted, leaf first, which makes each branch a range of
/// them.
class InvertedTree {
public:
    /// The samples that have reached `function` on the same way from their leaf.
    struct Branch {
        Index function = 0;
        /// The number of calls between the function and the leaf.
        uint32_t depth = 0;
        int64_t weight = 0;
        size_t begin = 0;
        size_t end = 0;
    };

    explicit InvertedTree(profile::CallTree tree);

    // Both give the heaviest first.
    std::vector<Branch> leaves() const { return split(0, stacks_.size(), 0); }
    std::vector<Branch> callers_of(const Branch& branch) const {
        return split(branch.begin, branch.end, branch.depth + 1);
    }

private:
    std::vector<Branch> split(size_t begin, size_t end, uint32_t depth) const;
    Index function_above(Index node, uint32_t calls) const;

    std::vector<profile::Stack> nodes_;
    /// For each node: its distance from the root, and an ancestor to skip to.
    std::vector<uint32_t> levels_;
    std::vector<Index> skips_;
    /// The nodes that have a weight, in sorted order.
    std::vector<Index> stacks_;
    /// Entry N is the weight of the first N stacks.
    std::vector<int64_t> weight_before_{0};
};

}  // namespace sonde::formats
