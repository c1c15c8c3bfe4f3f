#include "debuginfo/readers/line_table.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"

namespace sonde::debuginfo {
namespace {

using Row = LineTable::Row;

// DWARF 5, section 7.22.
enum Opcode : uint8_t {
    kExtended = 0,
    kCopy = 1,
    kAdvancePc = 2,
    kAdvanceLine = 3,
    kSetFile = 4,
    kConstAddPc = 8,
    kFixedAdvancePc = 9
};
enum ExtendedOpcode : uint8_t { kEndSequence = 1, kSetAddress = 2 };

constexpr Row kInitialRow{.file = 1, .line = 1};

struct Program {
    uint8_t instruction_size = 0;
    int8_t line_base = 0;
    uint8_t line_range = 0;
    /// Of the standard opcodes, from 1.
    Bytes operand_counts;
    Bytes instructions;
};

Program parse_header(Bytes debug_line, uint64_t offset) {
    ByteReader section(debug_line);
    section.seek(offset);
    uint64_t length = section.read<uint32_t>();
    bool is_wide = length == UINT32_MAX;
    ByteReader unit(section.take(is_wide ? section.read<uint64_t>() : length));
    auto version = unit.read<uint16_t>();
    if (version >= 5) unit.take(2);  // Address and segment sizes.
    ByteReader header(unit.take(is_wide ? unit.read<uint64_t>() : unit.read<uint32_t>()));
    Program program{header.read<uint8_t>()};
    header.take(version >= 4 ? 2 : 1);  // Operations per instruction, and the default of is_stmt.
    program.line_base = header.read<int8_t>();
    program.line_range = header.read<uint8_t>();
    program.operand_counts = header.take(header.read<uint8_t>() - 1U);
    if (header.ok() && program.line_range != 0) program.instructions = unit.take(unit.remaining());
    return program;
}

/// Executes one instruction. Returns whether it makes `state` a row.
bool execute(const Program& program, ByteReader& reader, Row& state) {
    size_t first_special = program.operand_counts.size() + 1;
    auto advance = [&](uint64_t instructions) {
        state.address += instructions * program.instruction_size;
    };
    auto opcode = reader.read<uint8_t>();
    if (opcode >= first_special) {
        advance((opcode - first_special) / program.line_range);
        state.line += static_cast<uint32_t>((opcode - first_special) % program.line_range +
                                            program.line_base);
        return true;
    }
    switch (opcode) {
        case kExtended: {
            ByteReader operands(reader.block());
            auto extended = operands.read<uint8_t>();
            if (extended == kSetAddress)
                state.address = operands.remaining() == 4 ? operands.read<uint32_t>()
                                                          : operands.read<uint64_t>();
            return state.ends_sequence = extended == kEndSequence;
        }
        case kCopy: return true;
        case kAdvancePc: advance(reader.uleb()); break;
        case kAdvanceLine: state.line += static_cast<uint32_t>(reader.sleb()); break;
        case kSetFile: state.file = reader.uleb(); break;
        case kConstAddPc: advance((UINT8_MAX - first_special) / program.line_range); break;
        case kFixedAdvancePc: state.address += reader.read<uint16_t>(); break;
        default:
            for (int i = 0; i < program.operand_counts[opcode - 1]; i++) reader.uleb();
    }
    return false;
}

}  // namespace

LineTable::LineTable(Bytes debug_line, uint64_t offset, uint64_t dropped_up_to) {
    Program program = parse_header(debug_line, offset);
    Row state = kInitialRow;
    size_t kept = 0;
    for (ByteReader reader(program.instructions); !reader.done();) {
        if (!execute(program, reader, state)) continue;
        // Of several rows at one address, the last describes the instruction.
        if (rows_.size() > kept && rows_.back().address == state.address) rows_.pop_back();
        rows_.push_back(state);
        if (!state.ends_sequence) continue;
        // lld marks dropped code with an address of all ones, so that the sequence wraps round.
        if (rows_[kept].address > dropped_up_to && rows_[kept].address < state.address)
            kept = rows_.size();
        rows_.resize(kept);
        state = kInitialRow;
    }
    rows_.resize(kept);
    std::ranges::sort(rows_, {},
                      [](const Row& row) { return std::pair(row.address, !row.ends_sequence); });
}

const Row* LineTable::find(uint64_t address) const {
    auto after = std::ranges::upper_bound(rows_, address, {}, &Row::address);
    return after == rows_.begin() || (after - 1)->ends_sequence ? nullptr : &*(after - 1);
}

}  // namespace sonde::debuginfo
