#pragma once

#include "profile/diff/judge.hpp"
#include "profile/diff/regression.hpp"
#include "profile/diff/tree.hpp"

/// What has changed between two sets of runs.
namespace sonde::diff {

struct FunctionChange {
    std::string name;
    std::string library;
    Change amount;
    /// From 0 to 1.
    Change share;
};

struct Differences {
    profile::Metric metric;
    std::array<size_t, 2> runs{};
    /// See `Judge::assumed_variation`.
    double assumed_variation = 0;
    Change total;
    /// Only where it is compared.
    std::optional<Change> elapsed;
    /// What exceeds the noise comes first, and then the largest change of amount.
    std::vector<FunctionChange> functions;
    Regression worst;
};

/// The samples that pass through one node of the call tree, so with its callees.
struct StackChange {
    Change amount;
    /// From 0 to 1.
    Change share;
};

/// Keeps of each run only its sums.
class Comparison {
public:
    static constexpr double kFalseAlarms = Judge::kFalseAlarms;

    /// With `is_inclusive`, a function's amount includes its callees'. `is_whole` says that the
    /// programs are to be compared as a whole, and not one metric or one part of them. CPU time
    /// does not show waiting, so their elapsed times then count too.
    explicit Comparison(bool is_inclusive, bool is_whole = false)
        : is_inclusive_(is_inclusive), is_whole_(is_whole) {}

    /// Fails if the run is empty, or measures something else than the earlier ones.
    Result<> add(Side side, const profile::Profile& profile, Index metric) {
        return runs_.add(side, profile, metric);
    }
    /// Each side must have a run.
    Differences judge() const;

    /// One tree for the stacks of all runs, with the mean weights of one side. A node's frame is
    /// for `name`.
    profile::CallTree tree(Side side) const;
    /// For each node of that tree. The nodes are judged together, as the functions are.
    std::vector<StackChange> judge_stacks() const;
    /// For each code, with its callees or without.
    std::vector<StackChange> judge_functions(bool is_inclusive) const;
    const std::string& name(Index code) const { return runs_.codes()[code].name; }
    /// The code under which a function of a run's profile counts. Runs are numbered as added.
    Index shown_code(size_t run, Index function) const {
        return runs_.shown_as(runs_.all()[run].codes[function]);
    }
    /// Whether that code stands for more than the function, such as for the whole kernel.
    bool is_coarsened(size_t run, Index function) const {
        return shown_code(run, function) != runs_.all()[run].codes[function];
    }

private:
    Tree shown_tree() const;
    std::vector<StackChange> judge_together(std::span<const Series> sums) const;
    bool compares_elapsed_times() const;

    bool is_inclusive_;
    bool is_whole_;
    Runs runs_;
};

}  // namespace sonde::diff
