#include "profile/profile.hpp"

namespace sonde::profile {

Result<> check_limits(const Profile& profile) {
    std::vector<uint32_t> depths;
    depths.reserve(profile.stacks.size());
    for (const Stack& stack : profile.stacks) {
        depths.push_back(stack.parent == kNone ? 1 : depths[stack.parent] + 1);
        if (depths.back() > kMaxStackDepth) {
            return fail("it has a stack of over {} frames", with_commas(kMaxStackDepth));
        }
    }
    for (size_t metric = 0; metric < profile.metrics.size(); metric++) {
        int64_t interval = profile.metrics[metric].interval;
        if (interval <= 0 || interval > kMaxAmount)
            return fail("its sampling interval is out of range");
        int64_t room = kMaxAmount;
        for (const Thread& thread : profile.threads) {
            for (int64_t value : thread.samples.values[metric]) {
                if (value < 0 || value > room)
                    return fail("its sample weights are negative or too large");
                room -= value;
            }
        }
    }
    return {};
}

}  // namespace sonde::profile
