#include "profile/diff/regression.hpp"

#include <algorithm>

#include "profile/diff/judge.hpp"
#include "profile/diff/tree.hpp"

namespace sonde::diff {
namespace {

/// By code: whether it is a function that is on a stack of both sides, and the same one. Kernel
/// functions are left out, since some engines charge their time to the code that called them.
std::vector<bool> find_comparable(const Runs& runs) {
    std::array<std::vector<bool>, 2> is_used;
    for (Side side : {Side::kOld, Side::kNew}) {
        std::vector<bool> is_reached(runs.nodes().size());
        is_used[raw(side)].resize(runs.codes().size());
        for (const Run& run : runs.all()) {
            if (run.side != side) continue;
            for (const auto& [leaf, sum] : run.weights) {
                for (Index node = leaf; node != kNone && !is_reached[node];
                     node = runs.nodes()[node].parent)
                    is_reached[node] = is_used[raw(side)][runs.nodes()[node].frame] = true;
            }
        }
    }
    std::vector<bool> comparable(runs.codes().size());
    for (Index code = 0; code < comparable.size(); code++) {
        Code::Kind kind = runs.codes()[code].kind;
        comparable[code] = is_used[0][code] && is_used[1][code] && runs.shown_as(code) == code &&
                           (kind == Code::Kind::kNamed || kind == Code::Kind::kAddress);
    }
    return comparable;
}

/// By code: whether it is above or below a function in any stack.
struct Relatives {
    std::vector<bool> callers;
    std::vector<bool> callees;
};

Relatives find_relatives(std::span<const profile::Stack> nodes, Index function, size_t code_count) {
    Relatives found{std::vector<bool>(code_count), std::vector<bool>(code_count)};
    std::vector<bool> is_below(nodes.size());
    for (size_t node = 0; node < nodes.size(); node++) {
        auto [parent, code] = nodes[node];
        is_below[node] = code == function || (parent != kNone && is_below[parent]);
        if (is_below[node]) found.callees[code] = true;
    }
    std::vector<bool> is_above(nodes.size());
    for (size_t node = nodes.size(); node-- > 0;) {
        auto [parent, code] = nodes[node];
        if (code != function && !is_above[node]) continue;
        found.callers[code] = true;
        if (parent != kNone) is_above[parent] = true;
    }
    return found;
}

void add_series(Series& sum, const Series& other) {
    for (size_t run = 0; run < sum.size(); run++) sum[run] += other[run];
}

}  // namespace

std::optional<Regression> find_slower_function(const Runs& runs, bool is_inclusive, double least) {
    std::vector<bool> comparable = find_comparable(runs);
    Tree tree(runs, [&](Index code) { return comparable[code] ? code : kNone; }, true);
    std::vector<Series> own = tree.sums(false);
    std::vector<Series> amounts = is_inclusive ? tree.sums(true) : own;
    Judge judge(runs, amounts);
    double old_total = std::max(judge.total().before, 1.0);

    std::vector<bool> has_shrunk(own.size());
    std::vector<std::pair<double, Index>> suspects;
    for (Index code = 0; code < own.size(); code++) {
        has_shrunk[code] = judge.amount(own[code]).growth() < 0;
        // Time outside any function is related to all of them, which leaves the test of the total.
        if (Change change = judge.amount(amounts[code]); change.exceeds_noise && comparable[code])
            suspects.emplace_back(change.growth() / old_total, code);
    }
    std::ranges::sort(suspects, std::greater());

    std::optional<Regression> worst;
    for (auto [growth, suspect] : suspects) {
        if (growth <= least) break;
        auto [callers, callees] = find_relatives(tree.nodes(), suspect, own.size());
        Series family = own[suspect];
        for (Index code = 0; code < own.size(); code++) {
            bool may_be_source = has_shrunk[code] && (callers[code] || callees[code]);
            if (code != suspect && (may_be_source || (is_inclusive && callees[code])))
                add_series(family, own[code]);
        }
        Change change = judge.amount(family, amounts[suspect]);
        double new_work = std::min(growth, change.growth() / old_total);
        if (!change.exceeds_noise || new_work <= least) continue;
        least = new_work;
        worst = {Regression::Subject::kFunction, new_work, runs.codes()[suspect].name};
    }
    return worst;
}

}  // namespace sonde::diff
