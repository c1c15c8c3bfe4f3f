#pragma once

#include "base/error.hpp"
#include "base/interned.hpp"

namespace sonde::profile {

/// What is known about some addresses of one library. The same encoding goes into the symbol cache
/// and into journals; docs/journal.md describes it.
class SymbolSet {
public:
    /// One level of inlining. The texts are indexes into `strings`.
    struct Level {
        Index function = 0;
        Index function_file = 0;
        Index file = 0;
        uint32_t line = 0;
    };
    struct Entry {
        /// Of the outermost function; the size is 0 if unknown.
        ImageRange range;
        /// Outermost first. Empty if only the function's bounds are known.
        std::vector<Level> levels;
        /// If the instruction calls code that several functions share: the one that it means, and
        /// where that code starts.
        Index callee = 0;
        ImageAddress callee_start{};
        /// While it is being looked up: the outermost name says more than the symbol table would.
        bool is_better_than_symbol = false;
    };

    StringTable strings;
    /// By the address as it was recorded.
    HashMap<uint64_t, Entry> entries;
    /// A recorded address minus this is an image address. Only the kernel has one.
    uint64_t base = 0;
    /// Why names are missing.
    std::vector<std::string> warnings;

    /// Copies one entry of another set.
    void add(uint64_t address, const Entry& entry, const SymbolSet& from);

    bool has_lines() const;

    Buffer encode() const;
    static Result<SymbolSet> decode(Bytes bytes);

    static constexpr size_t kMaxLevels = 1024;
};

}  // namespace sonde::profile
