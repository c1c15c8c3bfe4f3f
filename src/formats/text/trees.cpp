#include <algorithm>

#include "formats/text/page.hpp"
#include "profile/costs.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

/// Beyond this depth a number stands in for more indentation.
std::string indentation(size_t depth) {
    constexpr size_t kDeepest = 40;
    return depth <= kDeepest ? std::string(2 * depth, ' ')
                             : format("{:>{}} ", format("[{}]", depth), 2 * kDeepest);
}

/// The nearest caller that is a different function.
Index caller_of(const Profile& profile, Index stack) {
    Index function = profile.function_of(stack);
    while (stack != kNone && profile.function_of(stack) == function)
        stack = profile.stacks[stack].parent;
    return stack;
}

/// The samples that have reached one function on their way from a leaf to the root.
struct Branch {
    Index function = 0;
    size_t depth = 0;
    int64_t weight = 0;
    /// Each stack's frame is `function`.
    std::vector<std::pair<Index, int64_t>> stacks;
};

/// Heaviest first.
std::vector<Branch> group(const Profile& profile, std::span<const std::pair<Index, int64_t>> stacks,
                          size_t depth) {
    std::vector<Branch> branches;
    Interned<Index> functions;
    for (auto [stack, weight] : stacks) {
        if (stack == kNone) continue;
        Index index = functions.intern(profile.function_of(stack));
        if (index == branches.size()) branches.push_back({functions[index], depth});
        branches[index].weight += weight;
        branches[index].stacks.emplace_back(stack, weight);
    }
    std::ranges::sort(branches, {}, [](const Branch& branch) {
        return std::pair(-branch.weight, branch.function);
    });
    return branches;
}

}  // namespace

Result<> write_tree(const Profile& profile, const TextOptions& options, Output& output) {
    CallTree tree = CallTree::of(
        profile, options.metric, [](Index function) { return function; },
        CallTree::Recursion::kFolded);
    std::vector<int64_t> totals = tree.self;
    accumulate(tree.nodes, totals);
    Page page(profile, options, output);
    page.heading("Total", "Self", "Function");
    Children(tree.nodes, [&](Index a, Index b) {
        return totals[a] > totals[b];
    }).visit([&](Index node, size_t depth) {
        if (!page.is_significant(totals[node])) return false;
        Index function = tree.nodes[node].frame;
        page.row(totals[node], tree.self[node],
                 indentation(depth) + profile.function_name(function),
                 profile.library_name(function));
        return true;
    });
    return page.finish();
}

Result<> write_callers(const Profile& profile, const TextOptions& options, Output& output) {
    std::vector<std::pair<Index, int64_t>> leaves;
    std::vector<int64_t> weights = stack_weights(profile, options.metric);
    for (Index stack = 0; stack < weights.size(); stack++) {
        if (weights[stack] > 0) leaves.emplace_back(stack, weights[stack]);
    }
    Page page(profile, options, output);
    page.heading("Self", "", "Function, then its callers");
    // Only branches that are shown get split, so the whole inverted tree is never built.
    std::vector<Branch> pending = group(profile, leaves, 0);
    size_t functions = pending.size();
    size_t shown = 0;
    pending.resize(page.limited(functions));
    std::ranges::reverse(pending);
    while (!pending.empty()) {
        Branch branch = std::move(pending.back());
        pending.pop_back();
        if (!page.is_significant(branch.weight)) continue;
        shown += branch.depth == 0 ? 1 : 0;
        page.row(branch.weight, std::nullopt,
                 indentation(branch.depth) + profile.function_name(branch.function),
                 profile.library_name(branch.function));
        for (auto& [stack, weight] : branch.stacks) stack = caller_of(profile, stack);
        std::vector<Branch> callers = group(profile, branch.stacks, branch.depth + 1);
        std::move(callers.rbegin(), callers.rend(), std::back_inserter(pending));
    }
    page.omitted(functions - shown, "function");
    return page.finish();
}

}  // namespace sonde::formats
