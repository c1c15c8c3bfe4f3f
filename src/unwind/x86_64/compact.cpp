#include "unwind/x86_64/compact.hpp"

#include "base/byte_reader.hpp"
#include "unwind/x86_64/arch.hpp"

namespace sonde::unwind::x86_64 {
namespace {

enum Mode : uint8_t { kFrame = 1, kSmallStack = 2, kLargeStack = 3 };
constexpr uint8_t kRbp = Amd64::kRoles.frame_pointer;
constexpr uint8_t kPush = 0x50;
constexpr uint8_t kPop = 0x58;

/// CFA = rsp + `size`.
Rule above_stack_pointer(int64_t size) {
    Rule rule = Amd64::frame_pointer().rule;
    rule.cfa_register = Amd64::kRoles.stack_pointer;
    rule.cfa_value = static_cast<int32_t>(std::min(size, Location::kMaxValue));
    rule.registers[kRbp] = {};
    return rule;
}

/// A run of pushes or of pops.
struct Run {
    uint64_t end = 0;
    int32_t count = 0;
    /// How many come before that of rbp.
    std::optional<int32_t> rbp;

    static Run at(Bytes code, uint64_t start, uint64_t limit, uint8_t opcode) {
        Run run{start};
        while (run.end < std::min<uint64_t>(limit, code.size())) {
            size_t prefix = code[run.end] == 0x41 && run.end + 1 < code.size() ? 1 : 0;
            if ((code[run.end + prefix] & 0xf8) != opcode) break;
            if (code[run.end] == opcode + 5) run.rbp = run.count;
            run.end += prefix + 1;
            run.count++;
        }
        return run;
    }
};

/// Whether a return or a tail call is at `offset`.
bool leaves(Bytes code, uint64_t offset, bool follows_pop) {
    ByteReader reader(code);
    reader.seek(offset);
    auto opcode = reader.read<uint8_t>();
    if (opcode == 0xe9 || opcode == 0xeb) {
        int64_t distance = opcode == 0xe9 ? reader.read<int32_t>() : reader.read<int8_t>();
        uint64_t target = reader.position() + distance;
        return reader.ok() && (target == 0 || target >= code.size());
    }
    if ((opcode & 0xf0) == 0x40) opcode = reader.read<uint8_t>();
    // Without a pop before it, an indirect jump is a switch's.
    return opcode == 0xc3 ||
           (follows_pop && opcode == 0xff && (reader.read<uint8_t>() >> 3 & 7) == 4);
}

}  // namespace

std::optional<Rule> in_epilogue(const BareCode& function) {
    Run pops = Run::at(function.bytes, function.offset, UINT64_MAX, kPop);
    bool follows_pop = pops.count > 0 || (function.offset - 1 < function.bytes.size() &&
                                          function.bytes[function.offset - 1] == kPop + 5);
    if (!leaves(function.bytes, pops.end, follows_pop)) return std::nullopt;
    Rule rule = above_stack_pointer(8 * (pops.count + 1));
    if (pops.rbp)
        rule.registers[kRbp] = {Location::Kind::kAtOffset, 8 * *pops.rbp - rule.cfa_value};
    return rule;
}

std::optional<Rule> expand(CompactEntry entry, const BareCode& function) {
    if (entry.mode() < kFrame || entry.mode() > kLargeStack) return std::nullopt;
    if (auto rule = function.interrupted ? in_epilogue(function) : std::nullopt) return rule;
    if (entry.mode() == kFrame) {
        Recipe early = function.interrupted ? Amd64::infer(function) : Recipe{};
        return early.basis == Recipe::Basis::kInstructions ? early.rule
                                                           : Amd64::frame_pointer().rule;
    }
    // The entry lists the saved registers too, but the prologue has to be read anyway.
    Run pushes = Run::at(function.bytes, 0, function.offset, kPush);
    int64_t size = 8 * entry.bits(16, 8);
    uint64_t prologue = pushes.end + 1;
    if (entry.mode() == kLargeStack) {
        // It tells where the operand of `sub rsp` is.
        ByteReader reader(function.bytes);
        reader.seek(entry.bits(16, 8));
        size = reader.read<uint32_t>() + int64_t{8} * entry.bits(13, 3);
        prologue = reader.position();
        if (!reader.ok()) return std::nullopt;
    }
    Rule rule = above_stack_pointer(function.offset < prologue ? 8 * (pushes.count + 1) : size);
    if (pushes.rbp) rule.registers[kRbp] = {Location::Kind::kAtOffset, -16 - 8 * *pushes.rbp};
    return rule;
}

}  // namespace sonde::unwind::x86_64
