#pragma once

#include "profile/profile.hpp"

namespace sonde::formats::html {

/// The stacks that samples use, as the tree of chains that viewer/model/stacks.js describes. What a
/// filter has dropped is not among them, and so does not reach the page.
struct Chains {
    /// The chain of the samples that have no stack. It has no frame.
    static constexpr Index kEmpty = 0;

    /// For each chain, depth first: the number of chains above it, and of its frames. After kEmpty
    /// comes the chain for samples whose frames the page has all hidden. Its frame is kNone.
    std::vector<Index> depths{0, 0};
    std::vector<Index> lengths{0, 1};
    /// The frames of one chain after another, as rows of the profile.
    std::vector<Index> frames{kNone};
    /// For each stack of the profile that a sample has, the chain that it ends.
    std::vector<Index> chain_of_stack;

    explicit Chains(const profile::Profile& profile);
};

}  // namespace sonde::formats::html
