#pragma once

#include <string>

#include "debuginfo/dwarf/unit.hpp"

namespace sonde::debuginfo::dwarf {

/// One unit's part of .debug_line, DWARF 2 to 5: its source files, and the instructions that
/// LineTable executes. It is empty if the unit has none, or if its header is damaged.
class LineProgram {
public:
    /// `unit` must outlive it.
    explicit LineProgram(Unit& unit);
    LineProgram(const LineProgram&) = delete;
    LineProgram& operator=(const LineProgram&) = delete;

    /// The path of a file, made absolute where the unit allows; empty if there is no such number.
    std::string path(uint64_t file) const;

    uint8_t instruction_size = 0;
    int8_t line_base = 0;
    uint8_t line_range = 0;
    /// Of the standard opcodes, from 1.
    Bytes operand_counts;
    Bytes instructions;

private:
    struct Place {
        Value name;
        /// For a file, the row of its folder.
        uint64_t folder = 0;
    };

    void read_lists_before_5(ByteReader& header);
    static std::vector<Place> read_list(ByteReader& header, Encoding encoding);

    Unit& unit_;
    Buffer bytes_;
    std::vector<Place> folders_;
    std::vector<Place> files_;
};

}  // namespace sonde::debuginfo::dwarf
