#pragma once

#include <map>

#include "debuginfo/dwarf/line_program.hpp"

namespace sonde::debuginfo::dwarf {

/// The names of DWARF's functions and files, each worked out once. 0 where there is none.
class Names {
public:
    struct Function {
        /// Demangled, and qualified by its namespaces and classes.
        Index name = 0;
        /// Where it is declared.
        Index file = 0;
    };

    explicit Names(StringTable& strings) : strings_(strings) {}

    /// For a function or an inlined call.
    Function function(const Entry& entry);
    /// A file of the unit's line program.
    Index file(Unit& unit, uint64_t number);
    const LineProgram& line_program(Unit& unit);
    /// Frees what it holds for `unit`. Call it before a unit is destroyed.
    void forget(const Unit& unit) { units_.erase(&unit); }

private:
    /// A namespace, a class or a function that has entries inside it.
    struct Scope {
        uint64_t offset = 0;
        uint64_t end = 0;
        Index parent = kNone;
        /// Counts it among its unnamed siblings, which is all that tells lambdas apart.
        uint32_t number = 0;
    };
    struct UnitNames {
        std::optional<LineProgram> lines;
        HashMap<uint64_t, Index> files;
        /// For functions without a linkage name, by the offset of their declaration.
        HashMap<uint64_t, Index> qualified;
        /// In the order of their offsets.
        std::optional<std::vector<Scope>> scopes;
    };

    static std::vector<Scope> list_scopes(Unit& unit);
    Index qualified_name(const Entry& declaration, const std::string& name);

    StringTable& strings_;
    std::map<const Unit*, UnitNames> units_;
    HashMap<std::string, Index> demangled_;
};

}  // namespace sonde::debuginfo::dwarf
