#pragma once

#include <set>
#include <string>

#include "base/hash_map.hpp"
#include "object/symbol_table.hpp"

namespace sonde::symbols {

/// Tells apart functions whose symbols read the same: the static functions of different files, and
/// the closures and instances that only Rust's hash distinguishes. It goes by the whole table, so
/// a name does not depend on what was sampled.
class Namesakes {
public:
    /// It answers only for `wanted`. The table must outlive it.
    Namesakes(const object::SymbolTable& table, std::span<const object::Symbol> wanted);

    /// Such as "parser.c", "util.c #2", "#2" or a hash. Empty if `symbol` has no namesake.
    std::string qualifier(const object::Symbol& symbol) const;

private:
    struct Group {
        /// The files that have a static function of this name.
        std::set<uint32_t> sources;
        /// The files that have a part or a copy of such a function.
        std::set<uint32_t> copying_sources;
        /// The local symbols of no known file, in the order of their addresses.
        std::vector<const object::Symbol*> sourceless;
        bool has_global = false;
        /// The first of Rust's hashes, and whether there is another.
        std::string_view hash;
        bool has_other_hash = false;
    };

    const object::SymbolTable& table_;
    HashMap<std::string_view, Group> groups_;
};

}  // namespace sonde::symbols
