#pragma once

#include <functional>

#include "profile/profile.hpp"

/// Sums of one metric over a profile.
namespace sonde::profile {

/// The index of the metric called `name`, or of the profile's first if `name` is empty.
Result<Index> find_metric(const Profile& profile, std::string_view name);

/// For each stack, the samples that have exactly that stack.
std::vector<int64_t> stack_weights(const Profile& profile, Index metric);
int64_t thread_weight(const Thread& thread, Index metric);

struct Cost {
    Index key = 0;
    /// Samples whose leaf has the key.
    int64_t self = 0;
    /// Samples with the key anywhere, counted once however often it recurs.
    int64_t total = 0;
};

/// Groups frames by `key_of`, which gives numbers below `key_count`. Highest self cost first; keys
/// that no sample has are left out. Linear in the number of stacks.
std::vector<Cost> costs_by(const Profile& profile, Index metric, size_t key_count,
                           const std::function<Index(Index frame)>& key_of);
std::vector<Cost> function_costs(const Profile& profile, Index metric);

struct LineCost {
    Index function = 0;
    /// Both are 0 for all of a function that has no line.
    Index file = 0;
    uint32_t line = 0;
    Cost cost;
    bool is_approximate = false;
};
/// The source lines that have a cost of their own, the highest first.
std::vector<LineCost> line_costs(const Profile& profile, Index metric);

/// Stacks that pass through the same functions, merged. Parents come before their children.
struct CallTree {
    /// Here `frame` is a function's key.
    std::vector<Stack> nodes;
    std::vector<int64_t> self;

    /// Folding makes one node of a function that calls itself.
    enum class Recursion : uint8_t { kKept, kFolded };
    /// Functions to which `key_of` gives the same key count as one.
    static CallTree of(const Profile& profile, Index metric,
                       const std::function<Index(Index function)>& key_of,
                       Recursion recursion = Recursion::kKept);
};

/// Walks from parents to children in a table whose nodes know only their parents.
class Children {
public:
    /// Siblings come in the order of `before`, or of the table if it is null.
    explicit Children(std::span<const Stack> nodes,
                      const std::function<bool(Index, Index)>& before = nullptr);

    /// Depth first, without recursion. `enter` gets a node and its depth, and returns whether to go
    /// on to its children. `leave` is called after them.
    void visit(const std::function<bool(Index, size_t)>& enter,
               const std::function<void(Index)>& leave = nullptr) const;

private:
    std::span<const Stack> nodes_;
    Index first_root_ = kNone;
    std::vector<Index> first_child_;
    std::vector<Index> next_sibling_;
};

/// Turns each node's own weight into that of its whole subtree.
void accumulate(std::span<const Stack> nodes, std::span<int64_t> weights);

}  // namespace sonde::profile
