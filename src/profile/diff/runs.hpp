#pragma once

#include "profile/costs.hpp"

namespace sonde::diff {

enum class Side : uint8_t { kOld, kNew };

/// What some samples add up to.
struct Sum {
    double amount = 0;
    /// The variance that sampling gives the amount: the sum of the samples' squared weights.
    double variance = 0;

    Sum& operator+=(const Sum& other) {
        amount += other.amount;
        variance += other.variance;
        return *this;
    }
};

/// One Sum for each run, in the order of the runs.
using Series = std::vector<Sum>;

/// A function, as far as it can be recognized in another run. Its library does not count, since the
/// names of libraries often change with their versions.
struct Code {
    enum class Kind : uint8_t {
        kNamed,
        kKernel,
        kAddress,      // its name is an address, which holds only for one build of its binary
        kPlaceholder,  // such as a cut, or the kernel as a whole
    };
    Kind kind = Kind::kPlaceholder;
    std::string name;
    std::string library;
    /// The code to show in its place where the runs have no names in common for it, or kNone.
    Index coarser = kNone;
};

struct Run {
    Side side = Side::kOld;
    /// The own weights of the nodes of `Runs::nodes` that have any.
    std::vector<std::pair<Index, Sum>> weights;
    /// The code of each of its profile's functions.
    std::vector<Index> codes;
    Sum total;
    /// The mean weight of a sample, in which each counts by its weight.
    double grain = 0;
    /// 0 if it is unknown.
    Nanoseconds elapsed = 0;
    journal::EngineId engine = journal::EngineId::kUnknown;
    bool samples_kernel = false;
};

/// The sums of several runs, on one call tree.
class Runs {
public:
    /// The code that stands for time outside any function.
    static constexpr Index kNoCode = 0;

    Runs() { intern(Code::Kind::kPlaceholder, ""); }

    /// Fails if the run is empty, or measures something else than the earlier ones.
    Result<> add(Side side, const profile::Profile& profile, Index metric);

    std::span<const Run> all() const { return runs_; }
    size_t count(Side side) const;
    const profile::Metric& metric() const { return metric_; }
    /// A node's frame is an index into `codes`.
    const Interned<profile::Stack>& nodes() const { return nodes_; }
    std::span<const Code> codes() const { return codes_; }

    /// Whether all runs had the same engine, and the same view of the kernel.
    bool are_recorded_alike() const;
    /// Whether some runs, but not all, had an engine that stops threads.
    bool differ_in_stops() const;
    /// `code` itself, or the coarser one if its name does not mean the same in every run.
    Index shown_as(Index code) const;

private:
    Index intern(Code::Kind kind, std::string_view name);
    std::vector<Index> add_codes(const profile::Profile& profile);

    profile::Metric metric_;
    std::vector<Run> runs_;
    Interned<profile::Stack> nodes_;
    std::vector<Code> codes_;
    HashMap<std::pair<Code::Kind, std::string>, Index> code_numbers_;
    /// By the code that stands for a binary's addresses: its build, or nothing if that varies or is
    /// unknown.
    HashMap<Index, std::string> builds_;
    bool kernel_views_differ_ = false;
};

}  // namespace sonde::diff
