// Signal-safe: no lock, allocation or system call.
#include "unwind/x86_64/instruction.hpp"

#include "base/byte_reader.hpp"

namespace sonde::unwind::x86_64 {
namespace {

// What follows each opcode, in rows of 16:
//   .  nothing       m  a ModRM byte             !  no such instruction
//   b  1 byte        B  ModRM and 1 byte         p  it is a prefix
//   z  2 or 4 bytes  Z  ModRM and 2 or 4 bytes   t  as B or Z for `test`, and otherwise as m
//   v  2, 4 or 8     2, 3, 4, 8  that many       x  a vector instruction's prefix and opcode
constexpr std::string_view kOneByteForms =
    "mmmmbz!!mmmmbz!!"
    "mmmmbz!!mmmmbz!!"
    "mmmmbzp!mmmmbzp!"
    "mmmmbzp!mmmmbzp!"
    "pppppppppppppppp"
    "................"
    "!!xmppppzZbB...."
    "bbbbbbbbbbbbbbbb"
    "BZ!Bmmmmmmmmmmmm"
    "..........!....."
    "8888....bz......"
    "bbbbbbbbvvvvvvvv"
    "BB2.xxBZ3.2..b!."
    "mmmm!!!.mmmmmmmm"
    "bbbbbbbb44!b...."
    "p.pp..tt......mm";
constexpr std::string_view kTwoByteForms =
    "mmmm!.....!.!m.B"
    "mmmmmmmmmmmmmmmm"
    "mmmm!!!!mmmmmmmm"
    "......!.m!B!!!!!"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "4444444444444444"
    "mmmmmmmmmmmmmmmm"
    "...mBm!!...mBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";

/// Reads the rest of a VEX or EVEX prefix and the opcode, and returns what follows them.
char read_vector_opcode(uint8_t prefix, ByteReader& reader) noexcept {
    auto first = reader.read<uint8_t>();
    int map = prefix == 0xc5 ? 1 : first & 7;
    reader.take(prefix == 0x62 ? 2 : prefix == 0xc4 ? 1 : 0);
    auto opcode = reader.read<uint8_t>();
    if (map != 1) return map == 3 ? 'B' : 'm';
    constexpr uint8_t kZeroUpper = 0x77;
    return opcode == kZeroUpper ? '.' : kTwoByteForms[opcode] == 'B' ? 'B' : 'm';
}

void read_operands(ByteReader& reader, Instruction& code) noexcept {
    auto modrm = reader.read<uint8_t>();
    int mode = modrm >> 6;
    int low = modrm & 7;
    code.reg = static_cast<uint8_t>((modrm >> 3 & 7) | (code.rex & 4) << 1);
    code.is_memory = mode != 3;
    bool has_scale = code.is_memory && low == 4;
    bool has_index = false;
    if (has_scale) {
        auto scale = reader.read<uint8_t>();
        has_index = (scale >> 3 & 7) != 4 || (code.rex & 2) != 0;
        low = scale & 7;
    }
    code.rm = static_cast<uint8_t>(low | (code.rex & 1) << 3);
    bool has_no_base = mode == 0 && low == 5;
    if (has_no_base) code.rm = has_scale ? Instruction::kOtherBase : Instruction::kRip;
    if (has_index) code.rm = Instruction::kOtherBase;
    if (mode == 1) code.displacement = int32_t{reader.read<int8_t>()};
    if (mode == 2 || has_no_base) code.displacement = reader.read<int32_t>();
}

int64_t read_immediate(ByteReader& reader, char form, bool is_wide, bool is_short) noexcept {
    if (form == 'v') form = is_wide ? '8' : 'z';
    if (form == 'z' || form == 'Z') form = is_short && !is_wide ? '2' : '4';
    switch (form) {
        case 'b':
        case 'B': return reader.read<int8_t>();
        case '2': return reader.read<int16_t>();
        case '3': reader.take(3); return 0;
        case '4': return reader.read<int32_t>();
        case '8': return reader.read<int64_t>();
        default: return 0;
    }
}

}  // namespace

std::optional<Instruction> Instruction::decode(Bytes code) noexcept {
    ByteReader reader(code.first(std::min(code.size(), kLongest)));
    Instruction made;
    bool is_short = false;
    auto byte = reader.read<uint8_t>();
    for (; kOneByteForms[byte] == 'p'; byte = reader.read<uint8_t>()) {
        made.rex = byte >> 4 == 4 ? byte : 0;
        is_short |= byte == 0x66;
    }
    made.is_wide = (made.rex & 8) != 0;
    made.opcode = byte;
    char form = kOneByteForms[byte];
    if (byte == 0x0f) {
        byte = reader.read<uint8_t>();
        made.opcode = 0x0f00 | byte;
        form = kTwoByteForms[byte];
        if (byte == 0x38 || byte == 0x3a) {
            reader.take(1);
            made.opcode = kOtherOpcode;
        }
    } else if (form == 'x') {
        form = read_vector_opcode(byte, reader);
        made.opcode = kOtherOpcode;
    }
    made.rm = static_cast<uint8_t>((byte & 7) | (made.rex & 1) << 3);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't') read_operands(reader, made);
    if (form == 't' && made.extension() < 2) form = byte == 0xf6 ? 'B' : 'Z';
    made.immediate = read_immediate(reader, form, made.is_wide, is_short);
    made.size = static_cast<uint8_t>(reader.position());
    return reader.ok() && form != '!' ? std::optional(made) : std::nullopt;
}

bool Instruction::ends_path() const noexcept {
    switch (opcode) {
        case 0xc2:  // ret
        case 0xc3:
        case 0xca:  // The far returns.
        case 0xcb:
        case 0xcf:
        case 0xe9:  // jmp
        case 0xeb:
        case 0xcc:  // int3, hlt and ud2.
        case 0xf4:
        case 0x0f0b: return true;
        case 0xff: return extension() == 4 || extension() == 5;
        // Two zeros are padding or data, though they spell `add [rax], al`.
        case 0x00: return size == 2 && is_memory && reg == 0 && rm == 0;
        default: return false;
    }
}

std::optional<int64_t> Instruction::distance() const noexcept {
    bool is_branch = opcode >> 4 == 0x7 || opcode >> 4 == 0x0f8 || opcode >> 2 == 0xe0 >> 2;
    bool is_direct = is_branch || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb;
    return is_direct ? std::optional(immediate) : std::nullopt;
}

std::optional<uint8_t> Instruction::destination() const noexcept {
    auto second = is_memory ? std::nullopt : std::optional(rm);
    // Instructions that write one byte have even opcodes, and are left out.
    constexpr uint16_t kCompare = 0x38;
    if (opcode < kCompare && opcode % 8 == 1) return second;
    if (opcode < kCompare && opcode % 8 == 3) return reg;
    if (opcode >> 3 == 0x58 >> 3 || opcode >> 3 == 0xb8 >> 3) return rm;  // pop and mov
    if (opcode >> 4 == 0x0f4) return reg;                                 // cmov
    switch (opcode) {
        case 0x63:  // movsxd, imul, mov, lea, imul, movzx and movsx
        case 0x69:
        case 0x6b:
        case 0x8b:
        case 0x8d:
        case 0x0faf:
        case 0x0fb6:
        case 0x0fb7:
        case 0x0fbe:
        case 0x0fbf: return reg;
        case 0x87: return reg == kRsp ? reg : second.value_or(reg);  // xchg
        case 0x89:                                                   // mov, pop and the shifts
        case 0xc7:
        case 0x8f:
        case 0xc1:
        case 0xd1:
        case 0xd3: return second;
        case 0x81:
        case 0x83: return extension() != 7 ? second : std::nullopt;  // all but cmp
        case 0xf7: return extension() == 2 || extension() == 3 ? second : std::nullopt;  // not, neg
        case 0xff: return extension() < 2 ? second : std::nullopt;                       // inc, dec
        default: return std::nullopt;
    }
}

}  // namespace sonde::unwind::x86_64
