#pragma once

#include "profile/profile.hpp"

namespace sonde::test {

/// Each sample's functions, root first, thread after thread.
inline std::vector<std::string> stacks_of(const profile::Profile& profile) {
    std::vector<std::string> all;
    for (const profile::Thread& thread : profile.threads) {
        for (Index stack : thread.samples.stack) {
            std::string& text = all.emplace_back();
            for (; stack != kNone; stack = profile.stacks[stack].parent)
                text.insert(0, profile.function_name(profile.function_of(stack)) +
                                   (text.empty() ? "" : ";"));
        }
    }
    return all;
}

}  // namespace sonde::test
