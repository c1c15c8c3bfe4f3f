#include "formats/text/inverted_tree.hpp"

#include "support.hpp"

namespace sonde::test::inverted {
namespace {

using Path = std::vector<Index>;
using formats::InvertedTree;

void collect(const InvertedTree& tree, const std::vector<InvertedTree::Branch>& branches, Path path,
             std::map<Path, int64_t>& found) {
    path.emplace_back();
    for (const InvertedTree::Branch& branch : branches) {
        path.back() = branch.function;
        RC_ASSERT(found.emplace(path, branch.weight).second);
        collect(tree, tree.callers_of(branch), path, found);
    }
}

TEST(InvertedTree, HasTheWeightOfEveryWayUpFromALeaf) {
    check_property([] {
        Interned<profile::Stack> nodes;
        std::vector<int64_t> weights;
        std::map<Path, int64_t> expected;
        for (uint8_t choice : *rc::gen::arbitrary<std::vector<uint8_t>>()) {
            // Mostly the last node, which makes the tree deep.
            Index back = choice % 4 == 0 ? choice / 4 : 0;
            Index parent = back < nodes.size() ? nodes.size() - 1 - back : kNone;
            Index leaf = nodes.intern({parent, choice % 3U});
            weights.resize(nodes.size());
            weights[leaf] += choice % 5;
            Path path;
            for (Index node = leaf; node != kNone && choice % 5 != 0; node = nodes[node].parent) {
                path.push_back(nodes[node].frame);
                expected[path] += choice % 5;
            }
        }
        InvertedTree tree({nodes.release(), weights});
        std::map<Path, int64_t> found;
        collect(tree, tree.leaves(), {}, found);
        RC_ASSERT(found == expected);
    });
}

}  // namespace
}  // namespace sonde::test::inverted
