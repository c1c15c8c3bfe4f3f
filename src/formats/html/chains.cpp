#include "formats/html/chains.hpp"

#include "profile/costs.hpp"

namespace sonde::formats::html {

Chains::Chains(const profile::Profile& profile) : chain_of_stack(profile.stacks.size()) {
    std::vector<int64_t> uses(profile.stacks.size());
    for (const profile::Thread& thread : profile.threads) {
        for (Index stack : thread.samples.stack) {
            if (stack != kNone) uses[stack]++;
        }
    }
    profile::accumulate(profile.stacks, uses);
    profile::Children(profile.stacks).visit([&](Index stack, size_t /*depth*/) {
        if (uses[stack] == 0) return false;
        auto [parent, frame] = profile.stacks[stack];
        // A stack that has all the samples of its parent continues that chain.
        if (parent == kNone || uses[parent] != uses[stack]) {
            depths.push_back(parent == kNone ? 0 : depths[chain_of_stack[parent]] + 1);
            lengths.push_back(0);
        }
        chain_of_stack[stack] = next_index(lengths) - 1;
        lengths.back()++;
        frames.push_back(frame);
        return true;
    });
}

}  // namespace sonde::formats::html
