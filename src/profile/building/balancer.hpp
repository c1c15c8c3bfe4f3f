#pragma once

#include <functional>

#include "profile/profile.hpp"

namespace sonde::profile {

/// Makes the CPU time of each process add up to what its clocks have counted.
///
/// Engines report balances: a thread's CPU clock minus the weights of its samples. A sample may
/// weigh more than a short thread ran in all, while most such threads get none, so balances mean
/// something only in sum. A surplus, or a shortfall within the error of sampling, changes the
/// weights of the samples. Any other shortfall becomes rows whose stack gives the cause.
///
/// Weights are first fitted to each long thread's own clock, a stretch at a time, and to the clocks
/// of the short threads together. What is left is netted over each process, or over all short
/// processes of one name.
class Balancer {
public:
    struct Balance {
        Index thread = 0;
        Nanoseconds time = 0;
        Nanoseconds cpu = 0;
        journal::WalkEnd cause = journal::WalkEnd::kByChance;
        Index labels = 0;
        /// False if only the whole process is known to have it.
        bool is_of_thread = false;
    };
    /// Returns the profile's stack for time without a sample.
    using StackFor = std::function<Index(journal::WalkEnd)>;

    /// A thread's balances must come in time order.
    void add(const Balance& balance);
    /// Says that rows with this stack are measured time, which is never scaled.
    void note_unsampled(Index stack) { unsampled_stacks_.insert(stack); }
    /// Says how to show the time that only the recording's total has, as journal::RecordingEvent
    /// does.
    void expect_rest(journal::WalkEnd cause, Index labels) {
        cause_of_rest_ = cause;
        labels_of_rest_ = labels;
    }
    /// Says that each row needs the number of a CPU.
    void expect_cpus() { has_cpus_ = true; }
    void apply(Profile& profile, const StackFor& stack_for);

private:
    /// The threads whose balances are netted.
    struct Group {
        std::vector<Index> threads;
        std::vector<Balance> balances;
    };
    /// Some consecutive rows of one thread.
    struct Rows {
        Samples* samples = nullptr;
        size_t begin = 0;
        size_t end = 0;
    };
    struct Sums {
        /// Of all rows, and of those that are samples.
        double recorded = 0;
        double sampled = 0;
        double variance = 0;

        /// The largest shortfall that the error of sampling explains.
        double error() const;
    };

    void add_rest(Profile& profile);
    /// Scales all samples down if they still exceed the recording's total.
    void remove_excess(Profile& profile) const;
    std::vector<Group> make_groups(const Profile& profile) const;
    /// These return the time that they have added to the samples.
    double fit_threads(Profile& profile, const Group& group) const;
    double fit_stretches(Samples& samples, std::span<const Balance> balances) const;
    double fit(std::span<const Rows> rows, Sums sums, double balance) const;
    void settle(Profile& profile, Group& group, const StackFor& stack_for) const;
    void add_rows(Profile& profile, std::span<const Balance> shortfalls,
                  const StackFor& stack_for) const;
    Sums add_up(std::span<const Rows> rows) const;
    /// Changes the weights of the samples alike, by `change` in all as far as possible. Returns the
    /// change that it has made.
    double scale(std::span<const Rows> rows, Sums sums, double change) const;
    bool is_sampled(const Samples& samples, size_t row) const;

    std::vector<Balance> balances_;
    boost::unordered_flat_set<Index> unsampled_stacks_;
    bool was_paused_ = false;
    bool has_cpus_ = false;
    journal::WalkEnd cause_of_rest_ = journal::WalkEnd::kRoot;
    Index labels_of_rest_ = 0;
    /// The metrics. `wall_` is kNone unless waits were recorded.
    Index cpu_ = kNone;
    Index wall_ = kNone;
    Nanoseconds interval_ = 0;
};

}  // namespace sonde::profile
