#pragma once

#include <optional>

#include "base/units.hpp"

namespace sonde::unwind::x86_64 {

/// One instruction, decoded far enough to follow the flow of control and the stack pointer.
/// Registers have the numbers that instructions encode, which differ from DWARF's. Signal-safe.
struct Instruction {
    static constexpr size_t kLongest = 15;
    static constexpr uint8_t kRsp = 4;
    static constexpr uint8_t kRbp = 5;
    /// The bases of memory operands that are no general register.
    static constexpr uint8_t kRip = 16;
    static constexpr uint8_t kOtherBase = 17;
    /// The opcode of the vector instructions and the others that have three bytes of opcode.
    static constexpr uint16_t kOtherOpcode = 0xffff;

    /// Nothing if `code` is too short, or starts with no instruction.
    static std::optional<Instruction> decode(Bytes code) noexcept;

    /// The opcode's extension, where the ModRM byte holds that in place of a register.
    uint8_t extension() const noexcept { return reg % 8; }
    bool is_call() const noexcept { return opcode == 0xe8 || (opcode == 0xff && extension() == 2); }
    bool is_return() const noexcept { return opcode == 0xc3 || opcode == 0xc2; }
    /// A jump through a pointer at a fixed address, which is how code calls another library last.
    bool is_jump_to_import() const noexcept {
        return opcode == 0xff && extension() == 4 && is_memory && rm == kRip;
    }
    bool is_padding() const noexcept { return opcode == 0x90 || opcode == 0x0f1f; }
    /// Whether control never goes on to the next instruction.
    bool ends_path() const noexcept;
    /// For a direct call, jump or branch, its target counted from the instruction's end.
    std::optional<int64_t> distance() const noexcept;
    /// The general register that it names as its destination. Only the usual integer instructions
    /// are known.
    std::optional<uint8_t> destination() const noexcept;

    uint8_t size = 0;
    /// With 0x0f in the high byte if it has two bytes.
    uint16_t opcode = 0;
    /// The REX prefix, or 0.
    uint8_t rex = 0;
    /// Its operands have 64 bits.
    bool is_wide = false;
    /// The register operand.
    uint8_t reg = 0;
    /// The second register, or the one in the opcode. With `is_memory`, the base of the address.
    uint8_t rm = 0;
    bool is_memory = false;
    int32_t displacement = 0;
    int64_t immediate = 0;
};

}  // namespace sonde::unwind::x86_64
