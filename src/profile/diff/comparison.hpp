#pragma once

#include "profile/costs.hpp"

/// What has changed between two sets of runs.
namespace sonde::diff {

enum class Side : uint8_t { kOld, kNew };

/// Means over each side's runs.
struct Change {
    double before = 0;
    double after = 0;
    /// Of a difference this large if nothing had changed.
    double chance = 1;
    bool exceeds_noise = false;

    double growth() const { return after - before; }
};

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
    Change total;
    /// What exceeds the noise comes first, and then the largest change of amount.
    std::vector<FunctionChange> functions;

    /// The largest growth beyond the noise, of the total or of one function, as a part of the old
    /// total.
    double worst_growth() const;
};

/// Keeps of each run only its sums. Functions are matched by name alone, since the names of
/// libraries often change with their versions.
class Comparison {
public:
    /// The chance that anything at all is marked when nothing has changed.
    static constexpr double kFalseAlarms = 0.05;

    /// With `is_inclusive`, a function's amount includes its callees'.
    explicit Comparison(bool is_inclusive) : is_inclusive_(is_inclusive) {}

    /// Fails if the run is empty, or measures something else than the earlier ones.
    Result<> add(Side side, const profile::Profile& profile, Index metric);
    /// Each side must have a run.
    Differences judge() const;

    /// One tree for the stacks of all runs, with the mean weights of one side. A node's frame is
    /// for `name`.
    profile::CallTree tree(Side side) const;
    const std::string& name(Index key) const { return names_[key]; }

private:
    struct Run {
        Side side = Side::kOld;
        /// By name; it ends early where the rest are 0.
        std::vector<double> amounts;
        double total = 0;
        /// The mean weight of a sample, in which each counts by its weight. Sampling gives an
        /// amount a variance of this times that amount.
        double grain = 0;
    };

    template <class ValueOf>
    Change compare(ValueOf value_of, bool is_share) const;
    size_t run_count(Side side) const;

    bool is_inclusive_;
    profile::Metric metric_;
    StringTable names_;
    HashMap<Index, std::string> libraries_;
    std::vector<Run> runs_;
    Interned<profile::Stack> nodes_;
    std::array<std::vector<double>, 2> node_sums_;
};

}  // namespace sonde::diff
