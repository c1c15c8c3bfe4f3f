#pragma once

#include <map>

#include "debuginfo/dwarf/line_program.hpp"
#include "debuginfo/dwarf/scopes.hpp"

namespace sonde::debuginfo::dwarf {

/// The names of DWARF's functions and files, each worked out once. 0 where there is none.
class Names {
public:
    struct Function {
        /// Demangled, and qualified by its scopes. No other function of its file has that name.
        Index name = 0;
        /// Where it is declared.
        Index file = 0;
        /// The name says more than the function's symbol does.
        bool is_better_than_symbol = false;
    };

    explicit Names(StringTable& strings) : strings_(strings) {}

    /// For a function or an inlined call.
    Function function(const Entry& entry);
    /// The function's linkage name, or else its name.
    Index symbol(const Entry& function);
    /// A file of the unit's line program.
    Index file(Unit& unit, uint64_t number);
    const LineProgram& line_program(Unit& unit);
    /// Frees what it holds for `unit`. Call it before a unit is destroyed.
    void forget(const Unit& unit) { units_.erase(&unit); }

private:
    struct UnitNames {
        std::optional<LineProgram> lines;
        HashMap<uint64_t, Index> files;
        std::optional<Scopes> scopes;
        /// These go by an entry's offset.
        HashMap<uint64_t, Function> functions;
        HashMap<uint64_t, std::string> qualified, unqualified;
    };

    const Scopes& scopes_of(Unit& unit);
    Entry parent_of(const Entry& entry) { return scopes_of(*entry.unit).parent_of(entry); }
    Index declaration_file(Entry entry);
    std::string qualified_name(const Entry& entry);
    std::string name_in_scope(const Entry& declaration);
    std::string unqualified_name(const Entry& declaration);
    std::string unnumbered_name(const Entry& declaration);
    std::string completed_rust_name(const Entry& function, std::string name);

    StringTable& strings_;
    std::map<const Unit*, UnitNames> units_;
    /// Of the function that is being named.
    Language language_ = Language::kOther;
    /// Of the calls of `qualified_name`.
    int depth_ = 0;
};

}  // namespace sonde::debuginfo::dwarf
