#include <algorithm>

#include "formats/text/inverted_tree.hpp"
#include "formats/text/page.hpp"
#include "profile/costs.hpp"

namespace sonde::formats {
namespace {

using namespace profile;

/// Beyond some depth a number stands in for more indentation, sooner on a narrow page.
std::string indentation(size_t depth, const TextOptions& options) {
    // The columns that a row's figures, name and library need.
    constexpr size_t kRestOfRow = 80;
    constexpr size_t kLeastLevels = 4;
    constexpr size_t kMostLevels = 40;
    size_t room =
        options.width == 0 ? SIZE_MAX : options.width - std::min(options.width, kRestOfRow);
    size_t levels = std::clamp(room / 2, kLeastLevels, kMostLevels);
    return depth <= levels ? std::string(2 * depth, ' ')
                           : format("{:>{}} ", format("[{}]", depth), 2 * levels);
}

CallTree folded_tree(const Profile& profile, Index metric) {
    return CallTree::of(
        profile, metric, [](Index function) { return function; }, CallTree::Recursion::kFolded);
}

}  // namespace

Result<> write_tree(const Profile& profile, const TextOptions& options, Output& output) {
    CallTree tree = folded_tree(profile, options.metric);
    std::vector<int64_t> totals = tree.self;
    accumulate(tree.nodes, totals);
    std::vector<std::string> names = shown_names(profile, options);
    Page page(profile, options, output);
    page.heading("Total", "Self", "Function");
    Children(tree.nodes, [&](Index a, Index b) {
        return totals[a] > totals[b];
    }).visit([&](Index node, size_t depth) {
        if (!page.is_significant(totals[node])) return false;
        Index function = tree.nodes[node].frame;
        page.row(totals[node], tree.self[node], indentation(depth, options) + names[function],
                 profile.library_name(function));
        return true;
    });
    return page.finish();
}

Result<> write_callers(const Profile& profile, const TextOptions& options, Output& output) {
    InvertedTree tree(folded_tree(profile, options.metric));
    std::vector<std::string> names = shown_names(profile, options);
    Page page(profile, options, output);
    page.heading("Self", "", "Function, then the callers of that part of it");
    std::vector<InvertedTree::Branch> pending = tree.leaves();
    size_t functions = pending.size();
    size_t shown = 0;
    pending.resize(page.limited(functions));
    std::ranges::reverse(pending);
    while (!pending.empty()) {
        InvertedTree::Branch branch = pending.back();
        pending.pop_back();
        if (!page.is_significant(branch.weight)) continue;
        shown += branch.depth == 0 ? 1 : 0;
        page.row(branch.weight, std::nullopt,
                 indentation(branch.depth, options) + names[branch.function],
                 profile.library_name(branch.function));
        std::vector<InvertedTree::Branch> callers = tree.callers_of(branch);
        pending.insert(pending.end(), callers.rbegin(), callers.rend());
    }
    page.omitted(functions - shown, "function");
    return page.finish();
}

}  // namespace sonde::formats
