#include "profile/costs.hpp"

#include <algorithm>
#include <numeric>

namespace sonde::profile {

Result<Index> find_metric(const Profile& profile, std::string_view name) {
    std::string present;
    for (Index i = 0; i < profile.metrics.size(); i++) {
        if (name.empty() || profile.metrics[i].name == name) return i;
        present += (i == 0 ? "" : ", ") + profile.metrics[i].name;
    }
    return fail("the profile has no metric \"{}\". It has: {}", name, present);
}

std::vector<int64_t> stack_weights(const Profile& profile, Index metric) {
    std::vector<int64_t> weights(profile.stacks.size());
    for (const Thread& thread : profile.threads) {
        const Samples& samples = thread.samples;
        for (size_t i = 0; i < samples.stack.size(); i++) {
            if (samples.stack[i] != kNone) weights[samples.stack[i]] += samples.values[metric][i];
        }
    }
    return weights;
}

int64_t thread_weight(const Thread& thread, Index metric) {
    const std::vector<int64_t>& values = thread.samples.values[metric];
    return std::accumulate(values.begin(), values.end(), int64_t{0});
}

void accumulate(std::span<const Stack> nodes, std::span<int64_t> weights) {
    for (size_t i = nodes.size(); i-- > 0;) {
        if (nodes[i].parent != kNone) weights[nodes[i].parent] += weights[i];
    }
}

std::vector<Cost> costs_by(const Profile& profile, Index metric, size_t key_count,
                           const std::function<Index(Index frame)>& key_of) {
    const std::vector<Stack>& stacks = profile.stacks;
    std::vector<Index> keys(profile.frames.size());
    for (Index frame = 0; frame < keys.size(); frame++) keys[frame] = key_of(frame);
    auto key_at = [&](Index stack) { return keys[stacks[stack].frame]; };

    std::vector<Cost> costs(key_count);
    std::vector<int64_t> weights = stack_weights(profile, metric);
    for (Index i = 0; i < stacks.size(); i++) costs[key_at(i)].self += weights[i];
    accumulate(stacks, weights);

    // Depth first, so that only the outermost use of a key on each path counts.
    std::vector<uint32_t> open(key_count);
    auto enter = [&](Index stack, size_t /*depth*/) {
        if (open[key_at(stack)]++ == 0) costs[key_at(stack)].total += weights[stack];
        return true;
    };
    Children(stacks).visit(enter, [&](Index stack) { open[key_at(stack)]--; });

    for (Index key = 0; key < key_count; key++) costs[key].key = key;
    std::erase_if(costs, [](const Cost& cost) { return cost.total == 0; });
    std::ranges::sort(
        costs, {}, [](const Cost& cost) { return std::tuple(-cost.self, -cost.total, cost.key); });
    return costs;
}

std::vector<Cost> function_costs(const Profile& profile, Index metric) {
    return costs_by(profile, metric, profile.functions.size(),
                    [&](Index frame) { return profile.frames[frame].function; });
}

std::vector<LineCost> line_costs(const Profile& profile, Index metric) {
    Interned<std::array<Index, 4>> places;
    std::vector<LineCost> lines;
    for (const Cost& cost : costs_by(profile, metric, profile.frames.size(), [&](Index index) {
             const Frame& frame = profile.frames[index];
             return places.intern({frame.function, frame.line == 0 ? 0 : frame.file, frame.line,
                                   frame.has_approximate_line() ? 1U : 0U});
         })) {
        auto [function, file, line, is_approximate] = places[cost.key];
        if (cost.self != 0) lines.push_back({function, file, line, cost, is_approximate != 0});
    }
    return lines;
}

Children::Children(std::span<const Stack> nodes, const std::function<bool(Index, Index)>& before)
    : nodes_(nodes), first_child_(nodes.size(), kNone), next_sibling_(nodes.size()) {
    auto head_of = [&](Index parent) -> Index& {
        return parent == kNone ? first_root_ : first_child_[parent];
    };
    auto prepend = [&](Index node) {
        next_sibling_[node] = std::exchange(head_of(nodes[node].parent), node);
    };
    for (Index node = next_index(nodes); node-- > 0;) prepend(node);
    if (!before) return;
    std::vector<Index> siblings;
    auto sort_children = [&](Index parent) {
        siblings.clear();
        for (Index node = std::exchange(head_of(parent), kNone); node != kNone;
             node = next_sibling_[node])
            siblings.push_back(node);
        std::ranges::sort(siblings, before);
        std::for_each(siblings.rbegin(), siblings.rend(), prepend);
    };
    sort_children(kNone);
    for (Index node = 0; node < nodes.size(); node++) sort_children(node);
}

void Children::visit(const std::function<bool(Index, size_t)>& enter,
                     const std::function<void(Index)>& leave) const {
    size_t depth = 0;
    for (Index at = first_root_; at != kNone;) {
        Index next = enter(at, depth++) ? first_child_[at] : kNone;
        for (; next == kNone && at != kNone; at = nodes_[at].parent) {
            if (leave) leave(at);
            depth--;
            next = next_sibling_[at];
        }
        at = next;
    }
}

CallTree CallTree::of(const Profile& profile, Index metric,
                      const std::function<Index(Index function)>& key_of, Recursion recursion) {
    CallTree tree;
    std::vector<Index> node_of;
    node_of.reserve(profile.stacks.size());
    Interned<Stack> nodes;
    for (const Stack& stack : profile.stacks) {
        Index parent = stack.parent == kNone ? kNone : node_of[stack.parent];
        Index key = key_of(profile.frames[stack.frame].function);
        bool folds =
            recursion == Recursion::kFolded && parent != kNone && nodes[parent].frame == key;
        node_of.push_back(folds ? parent : nodes.intern({parent, key}));
    }
    tree.nodes = nodes.release();
    tree.self.resize(tree.nodes.size());
    std::vector<int64_t> weights = stack_weights(profile, metric);
    for (size_t i = 0; i < weights.size(); i++) tree.self[node_of[i]] += weights[i];
    return tree;
}

}  // namespace sonde::profile
