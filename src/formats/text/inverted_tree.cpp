#include "formats/text/inverted_tree.hpp"

#include <algorithm>
#include <numeric>

namespace sonde::formats {
namespace {

/// A stable counting sort. `keys` has an entry for each node.
void sort_by_keys(std::vector<Index>& nodes, std::span<const Index> keys) {
    std::vector<Index> places(size_t{std::ranges::max(keys)} + 2);
    for (Index key : keys) places[key + 1]++;
    std::partial_sum(places.begin(), places.end(), places.begin());
    std::vector<Index> sorted(nodes.size());
    for (Index node : nodes) sorted[places[keys[node]]++] = node;
    nodes = std::move(sorted);
}

/// Sorts the nodes by their functions from the leaf to the root, as suffix arrays are built: each
/// round doubles the number of functions that the ranks stand for. Rank 0 means no function.
std::vector<Index> sort_leaf_first(std::span<const profile::Stack> nodes) {
    std::vector<Index> order(nodes.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<Index> ranks;
    // For each node, the first ancestor that its rank does not cover.
    std::vector<Index> rests;
    for (const profile::Stack& node : nodes) {
        ranks.push_back(node.frame + 1);
        rests.push_back(node.parent);
    }
    std::vector<Index> rest_ranks(nodes.size());
    // No two nodes have the same stack, so all ranks differ in the end.
    for (size_t distinct = 0; distinct < nodes.size();) {
        // Children go first, since they read their ancestors' old values.
        for (size_t node = nodes.size(); node-- > 0;) {
            Index rest = rests[node];
            rest_ranks[node] = rest != kNone ? ranks[rest] : 0;
            rests[node] = rest != kNone ? rests[rest] : kNone;
        }
        sort_by_keys(order, rest_ranks);
        sort_by_keys(order, ranks);
        distinct = 0;
        std::pair<Index, Index> previous;
        for (Index node : order) {
            std::pair key(ranks[node], rest_ranks[node]);
            distinct += std::exchange(previous, key) != key ? 1 : 0;
            ranks[node] = static_cast<Index>(distinct);
        }
    }
    return order;
}

}  // namespace

InvertedTree::InvertedTree(profile::CallTree tree) : nodes_(std::move(tree.nodes)) {
    for (Index node : sort_leaf_first(nodes_)) {
        if (tree.self[node] <= 0) continue;
        stacks_.push_back(node);
        weight_before_.push_back(weight_before_.back() + tree.self[node]);
    }
    // Two skips of equal length join into one, so any ancestor is a logarithmic number of steps
    // away.
    for (Index node = 0; node < nodes_.size(); node++) {
        Index parent = nodes_[node].parent;
        levels_.push_back(parent == kNone ? 0 : levels_[parent] + 1);
        skips_.push_back(parent == kNone ? node : parent);
        if (parent == kNone) continue;
        Index first = skips_[parent];
        Index second = skips_[first];
        if (levels_[parent] - levels_[first] == levels_[first] - levels_[second])
            skips_[node] = second;
    }
}

/// kNone beyond the root.
Index InvertedTree::function_above(Index node, uint32_t calls) const {
    if (calls > levels_[node]) return kNone;
    for (uint32_t level = levels_[node] - calls; levels_[node] > level;)
        node = levels_[skips_[node]] >= level ? skips_[node] : nodes_[node].parent;
    return nodes_[node].frame;
}

std::vector<InvertedTree::Branch> InvertedTree::split(size_t begin, size_t end,
                                                      uint32_t depth) const {
    std::vector<Branch> branches;
    while (begin < end) {
        Index function = function_above(stacks_[begin], depth);
        auto is_same = [&](Index node) { return function_above(node, depth) == function; };
        auto rest = std::span(stacks_).subspan(begin, end - begin);
        size_t next = is_same(rest.back())
                          ? end
                          : begin + static_cast<size_t>(
                                        std::ranges::partition_point(rest, is_same) - rest.begin());
        if (function != kNone)
            branches.push_back(
                {function, depth, weight_before_[next] - weight_before_[begin], begin, next});
        begin = next;
    }
    std::ranges::sort(branches, {}, [](const Branch& branch) {
        return std::pair(-branch.weight, branch.function);
    });
    return branches;
}

}  // namespace sonde::formats
