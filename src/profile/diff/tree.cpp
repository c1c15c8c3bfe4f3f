#include "profile/diff/tree.hpp"

namespace sonde::diff {

using profile::Stack;

Tree::Tree(const Runs& runs, const std::function<Index(Index code)>& code_for, bool has_root)
    : runs_(runs) {
    Interned<Stack> nodes;
    Index root = has_root ? nodes.intern({kNone, Runs::kNoCode}) : kNone;
    node_of_.reserve(runs.nodes().size());
    for (const Stack& node : runs.nodes()) {
        Index parent = node.parent == kNone ? root : node_of_[node.parent];
        Index code = code_for(node.frame);
        bool merges =
            code == kNone || (code != node.frame && parent != kNone && nodes[parent].frame == code);
        node_of_.push_back(merges ? parent : nodes.intern({parent, code}));
    }
    nodes_ = nodes.release();
}

std::vector<Sum> Tree::weights(const Run& run) const {
    std::vector<Sum> weights(nodes_.size());
    for (const auto& [node, sum] : run.weights) weights[node_of_[node]] += sum;
    return weights;
}

std::vector<Series> Tree::sums(bool is_inclusive) const {
    // With its callees, a function that recurs counts only where it is outermost.
    std::vector<bool> counts(nodes_.size(), true);
    if (is_inclusive) {
        std::vector<uint32_t> open(runs_.codes().size());
        profile::Children(nodes_).visit(
            [&](Index node, size_t /*depth*/) {
                counts[node] = open[nodes_[node].frame]++ == 0;
                return true;
            },
            [&](Index node) { open[nodes_[node].frame]--; });
    }
    std::vector<Series> sums(runs_.codes().size(), Series(runs_.all().size()));
    for (size_t run = 0; run < runs_.all().size(); run++) {
        std::vector<Sum> own = weights(runs_.all()[run]);
        for (size_t node = nodes_.size(); node-- > 0;) {
            auto [parent, code] = nodes_[node];
            if (counts[node]) sums[code][run] += own[node];
            if (is_inclusive && parent != kNone) own[parent] += own[node];
        }
    }
    return sums;
}

}  // namespace sonde::diff
