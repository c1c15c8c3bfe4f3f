#include "debuginfo/dwarf/line_table.hpp"

#include <algorithm>

namespace sonde::debuginfo::dwarf {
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

/// Executes one instruction. Returns whether it makes `state` a row.
bool execute(const LineProgram& program, ByteReader& reader, Row& state) {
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

LineTable::LineTable(const LineProgram& program, uint64_t dropped_up_to) {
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

void LineTable::for_each_sequence(const Unit::RangeVisitor& visit) const {
    const Row* first = nullptr;
    for (const Row& row : rows_) {
        if (first == nullptr) first = &row;
        if (row.ends_sequence) visit(std::exchange(first, nullptr)->address, row.address);
    }
}

const Row* LineTable::find(uint64_t address) const {
    auto after = std::ranges::upper_bound(rows_, address, {}, &Row::address);
    return after == rows_.begin() || (after - 1)->ends_sequence ? nullptr : &*(after - 1);
}

}  // namespace sonde::debuginfo::dwarf
