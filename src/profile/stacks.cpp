#include "profile/stacks.hpp"

namespace sonde::profile {

void move_samples(Profile& profile, std::span<const Index> moved_to) {
    for (auto* threads : {&profile.threads, &profile.cpu_tracks}) {
        for (Thread& thread : *threads) {
            for (Index& stack : thread.samples.stack)
                stack = stack == kNone ? kNone : moved_to[stack];
        }
    }
}

void rewrite_stacks(Profile& profile,
                    const std::function<Index(const Interned<Stack>&, Stack)>& choose) {
    Interned<Stack> made;
    std::vector<Index> moved_to;
    moved_to.reserve(profile.stacks.size());
    for (Stack stack : profile.stacks) {
        if (stack.parent != kNone) stack.parent = moved_to[stack.parent];
        stack.frame = choose(made, stack);
        moved_to.push_back(stack.frame == kNone ? stack.parent : made.intern(stack));
    }
    profile.stacks = made.release();
    move_samples(profile, moved_to);
}

Index add_label_frame(Profile& profile, std::string_view name) {
    profile.frames.push_back({profile.functions.intern({profile.strings.intern(name)})});
    return next_index(profile.frames) - 1;
}

Index add_cut_frame(Profile& profile, const Cut& cut) {
    Index frame = add_label_frame(profile, cut.function_name());
    profile.cuts.try_emplace(profile.frames[frame].function, cut);
    if (cut.cause == journal::WalkEnd::kInKernel)
        profile.frames[frame].category = Category::kKernel;
    return frame;
}

void mark_cuts(Profile& profile, std::span<const Cut> cuts) {
    HashMap<Index, const Cut*> by_name;
    for (const Cut& cut : cuts) by_name[profile.strings.find(cut.function_name())] = &cut;
    for (Index function = 0; function < profile.functions.size(); function++) {
        if (auto found = by_name.find(profile.functions[function].name); found != by_name.end())
            profile.cuts.try_emplace(function, *found->second);
    }
}

Index Rerooter::under(Index root_frame, Index stack) {
    std::vector<Stack>& stacks = profile_.stacks;
    auto copy_of = [&](Index original, Stack row) {
        auto [entry, added] = copies_.try_emplace({root_frame, original}, next_index(stacks));
        if (added) stacks.push_back(row);
        return entry->second;
    };
    std::vector<Index> path;
    for (; stack != kNone && !copies_.contains({root_frame, stack}); stack = stacks[stack].parent)
        path.push_back(stack);
    Index copy = copy_of(stack, {kNone, root_frame});
    for (size_t i = path.size(); i-- > 0;) copy = copy_of(path[i], {copy, stacks[path[i]].frame});
    return copy;
}

}  // namespace sonde::profile
