#pragma once

#include <vector>

#include "debuginfo/dwarf/line_program.hpp"

namespace sonde::debuginfo::dwarf {

/// The rows that one unit's line program produces.
class LineTable {
public:
    struct Row {
        uint64_t address = 0;
        uint64_t file = 0;
        /// 0 for code that has none.
        uint32_t line = 0;
        bool ends_sequence = false;
    };

    /// Leaves out sequences that start at or below `dropped_up_to`, and all after any damage.
    /// Functions that the linker dropped lie at address 0 and upwards, among live code.
    LineTable(const LineProgram& program, uint64_t dropped_up_to);

    /// Null where no sequence covers `address`.
    const Row* find(uint64_t address) const;
    void for_each_sequence(const Unit::RangeVisitor& visit) const;

private:
    std::vector<Row> rows_;
};

}  // namespace sonde::debuginfo::dwarf
