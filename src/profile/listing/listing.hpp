#pragma once

#include "profile/costs.hpp"

namespace sonde::profile {

/// The machine code of one of a profile's functions. `debuginfo::read_listings` makes it. It holds
/// no costs, so one listing serves every metric and every selection of samples.
struct Listing {
    /// One level of inlining. The texts are indexes into the listing's `strings`; 0 if unknown.
    struct Level {
        Index function = 0;
        Index file = 0;
        uint32_t line = 0;

        bool operator==(const Level&) const = default;
    };

    struct Instruction {
        ImageAddress address{};
        uint32_t size = 0;
        /// In Intel's syntax on x86. A jump or a call has the address of its target in it.
        std::string text;
        /// The first is the place in this function, and the others those in what was inlined there.
        /// Never empty.
        std::vector<Level> levels;
        /// The instruction that it jumps to, if that is in this listing.
        Index jump = kNone;
        /// The full name of any other function that it calls or jumps to, or of a symbol whose
        /// address it takes, and how far into that. A call through a register has none: see
        /// `callees_of`.
        Index target = 0;
        uint64_t target_offset = 0;
    };

    /// A stretch of the binary that has some of the function's code. Besides its main one, a
    /// function can have a cold part, clones, and a copy in each function that inlined it.
    struct Part {
        ImageRange range;
        /// The function that has inlined this one. Then the part has only those of the range's
        /// instructions that came from this function. 0 for the function's own code.
        Index host = 0;
    };

    /// A row of the profile's `functions`.
    Index function = 0;
    StringTable strings;
    /// Added to an image address, it gives the address that objdump shows.
    uint64_t image_base = 0;
    /// Only those that the profile has frames in. Both lists are in the order of addresses.
    std::vector<Part> parts;
    std::vector<Instruction> instructions;

    /// The instruction that has the byte at `address`, or kNone.
    Index instruction_at(ImageAddress address) const;
    /// The instruction at which a frame is, or kNone if it is in other code. A caller's frame is at
    /// its call, and all the inlined frames of one address are at the same instruction.
    Index instruction_of(const Profile& profile, const Frame& frame) const;
    uint64_t link_address(ImageAddress address) const { return image_base + raw(address); }
    bool has_lines() const;
};

/// Each sample counts at most once, however often a recursion passes through the code.
struct CodeCost {
    /// The samples that were taken in the code itself, which includes what was inlined there.
    int64_t self = 0;
    /// The other samples that pass through it: in a function that it has called, or in the kernel
    /// after it has faulted or was interrupted.
    int64_t calls = 0;

    int64_t total() const { return self + calls; }
};

/// By instruction. The time is linear in the number of the profile's stacks.
std::vector<CodeCost> instruction_costs(const Profile& profile, Index metric,
                                        const Listing& listing);
/// The same for groups, such as source lines. `groups` has each instruction's number for its group.
std::vector<CodeCost> group_costs(const Profile& profile, Index metric, const Listing& listing,
                                  std::span<const Index> groups);

/// By instruction, the profile's functions that samples show it to call, the costliest first. A
/// callee's cost is in `total`.
std::vector<std::vector<Cost>> callees_of(const Profile& profile, Index metric,
                                          const Listing& listing);

}  // namespace sonde::profile
