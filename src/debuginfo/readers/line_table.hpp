#pragma once

#include <vector>

#include "base/units.hpp"

namespace sonde::debuginfo {

/// The rows of one unit's line program, DWARF 2 to 5.
///
/// libdw sorts the rows of all sequences together. Those of functions that the linker dropped lie
/// at address 0 and upwards, among live code, and would give it their lines.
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
    LineTable(Bytes debug_line, uint64_t offset, uint64_t dropped_up_to);

    /// Null where no sequence covers `address`.
    const Row* find(uint64_t address) const;

private:
    std::vector<Row> rows_;
};

}  // namespace sonde::debuginfo
