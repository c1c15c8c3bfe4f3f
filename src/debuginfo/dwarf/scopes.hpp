#pragma once

#include "debuginfo/dwarf/unit.hpp"

namespace sonde::debuginfo::dwarf {

/// How the functions, types and namespaces of one unit are nested. Entries have no link to their
/// parent, so this takes one pass over the whole unit.
class Scopes {
public:
    /// `unit` must outlive it.
    explicit Scopes(Unit& unit);

    /// The function, type or namespace around `entry`, if any. Lexical blocks do not count.
    Entry parent_of(const Entry& entry) const;
    /// The entries of that scope that have the same name and no linkage name, `entry` among them,
    /// in the order of the source. Only a type, or a function that is private to the unit, has any.
    std::vector<Entry> namesakes_of(const Entry& entry) const;
    /// False for the reduced debug info of -g1, in which no function has parameters.
    bool has_parameters() const { return has_parameters_; }

private:
    struct Row {
        uint64_t offset = 0;
        Index parent = kNone;
        /// Namesakes form a ring.
        Index next_namesake = kNone;
    };

    Index row_of(const Entry& entry) const;

    Unit& unit_;
    /// In the order of their offsets.
    std::vector<Row> rows_;
    bool has_parameters_ = false;
};

}  // namespace sonde::debuginfo::dwarf
