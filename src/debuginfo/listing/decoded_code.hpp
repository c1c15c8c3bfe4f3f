#pragma once

#include <map>

#include "debuginfo/finder.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// Some ranges of one binary as instructions, with all that its symbols say about them.
struct DecodedCode {
    struct Instruction {
        ImageRange range;
        std::string text;
        /// The code that it goes to, or whose address it takes or loads.
        std::optional<ImageAddress> target;
        bool is_jump = false;
        /// The target's name instead, if it is in another library.
        std::string imported;
    };

    /// By the start of each range. A range that is not all code in the file is left out.
    std::map<ImageAddress, std::vector<Instruction>> ranges;
    /// For the instructions and their targets.
    profile::SymbolSet symbols;

    static Result<DecodedCode> of(const profile::Library& library, const Code& code,
                                  std::span<const ImageRange> wanted, Finder& finder,
                                  Feedback& feedback);
};

}  // namespace sonde::debuginfo
