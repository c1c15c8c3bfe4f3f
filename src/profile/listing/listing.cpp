#include "profile/listing/listing.hpp"

#include <numeric>

namespace sonde::profile {

Index Listing::instruction_at(ImageAddress address) const {
    auto after = std::ranges::upper_bound(instructions, address, {}, &Instruction::address);
    if (after == instructions.begin()) return kNone;
    auto found = after - 1;
    return ImageRange{found->address, found->size}.contains(address)
               ? static_cast<Index>(found - instructions.begin())
               : kNone;
}

Index Listing::instruction_of(const Profile& profile, const Frame& frame) const {
    if (frame.address == Frame::kNoAddress ||
        profile.functions[frame.function].library != profile.functions[function].library)
        return kNone;
    Index found = instruction_at(frame.address);
    // Functions whose code is identical can have one copy of it, but each has its own frames.
    bool is_anothers = found != kNone && frame.function != function && frame.inline_depth == 0 &&
                       instructions[found].levels.size() == 1;
    return is_anothers ? kNone : found;
}

bool Listing::has_lines() const {
    return std::ranges::any_of(instructions, [](const Instruction& instruction) {
        return instruction.levels[0].line != 0;
    });
}

std::vector<CodeCost> instruction_costs(const Profile& profile, Index metric,
                                        const Listing& listing) {
    std::vector<Index> groups(listing.instructions.size());
    std::iota(groups.begin(), groups.end(), 0);
    return group_costs(profile, metric, listing, groups);
}

std::vector<CodeCost> group_costs(const Profile& profile, Index metric, const Listing& listing,
                                  std::span<const Index> groups) {
    Index other_code = groups.empty() ? 0 : std::ranges::max(groups) + 1;
    auto group_of = [&](Index frame) {
        Index instruction = listing.instruction_of(profile, profile.frames[frame]);
        return instruction != kNone ? groups[instruction] : other_code;
    };
    std::vector<CodeCost> costs(other_code);
    for (const Cost& cost : costs_by(profile, metric, size_t{other_code} + 1, group_of)) {
        if (cost.key != other_code) costs[cost.key] = {cost.self, cost.total - cost.self};
    }
    return costs;
}

std::vector<std::vector<Cost>> callees_of(const Profile& profile, Index metric,
                                          const Listing& listing) {
    const std::vector<Stack>& stacks = profile.stacks;
    std::vector<Index> instructions;
    instructions.reserve(profile.frames.size());
    for (const Frame& frame : profile.frames)
        instructions.push_back(listing.instruction_of(profile, frame));
    std::vector<int64_t> weights = stack_weights(profile, metric);
    accumulate(stacks, weights);

    struct Call {
        int64_t weight = 0;
        /// How often it is on the present path. Only the outermost counts.
        uint32_t open = 0;
    };
    std::map<std::pair<Index, Index>, Call> calls;
    auto call_of = [&](Index stack) -> Call* {
        const Frame& callee = profile.frames[stacks[stack].frame];
        if (stacks[stack].parent == kNone || callee.inline_depth != 0) return nullptr;
        Index instruction = instructions[stacks[stacks[stack].parent].frame];
        return instruction != kNone ? &calls[{instruction, callee.function}] : nullptr;
    };
    Children(stacks).visit(
        [&](Index stack, size_t /*depth*/) {
            Call* call = call_of(stack);
            if (call != nullptr && call->open++ == 0) call->weight += weights[stack];
            return true;
        },
        [&](Index stack) {
            if (Call* call = call_of(stack)) call->open--;
        });

    std::vector<std::vector<Cost>> callees(listing.instructions.size());
    for (const auto& [key, call] : calls) {
        if (call.weight != 0) callees[key.first].push_back({key.second, 0, call.weight});
    }
    for (std::vector<Cost>& list : callees)
        std::ranges::sort(list, {},
                          [](const Cost& cost) { return std::pair(-cost.total, cost.key); });
    return callees;
}

}  // namespace sonde::profile
