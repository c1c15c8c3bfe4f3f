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
    // Unless the frame has just been given up, an indirect jump is a switch's.
    return opcode == 0xc3 ||
           (follows_pop && opcode == 0xff && (reader.read<uint8_t>() >> 3 & 7) == 4);
}

/// A function may set up its frame only after a branch to a quick way out, which lies further on.
bool is_on_quick_way_out(std::string_view code, uint64_t prologue, uint64_t offset) {
    constexpr uint64_t kLongest = 48;
    for (uint64_t at = 0; at < prologue; at++) {
        ByteReader reader(as_bytes(code).subspan(at));
        auto opcode = reader.read<uint8_t>();
        bool is_near = opcode == 0x0f && (reader.read<uint8_t>() & 0xf0) == 0x80;
        if (!is_near && (opcode & 0xf0) != 0x70) continue;
        int64_t distance = is_near ? reader.read<int32_t>() : reader.read<int8_t>();
        uint64_t target = at + reader.position() + distance;
        if (target <= prologue + 4 || target >= code.size() || offset - target >= kLongest)
            continue;
        // Nothing falls through into it.
        bool starts_block =
            code[target - 1] == '\xc3' || code[target - 2] == '\xeb' || code[target - 5] == '\xe9';
        if (starts_block && code.find('\xc3', target) >= offset) return true;
    }
    return false;
}

Rule with_frame(const BareCode& function) {
    std::string_view code = as_text(function.bytes);
    size_t prologue = function.interrupted ? code.find("\x55\x48\x89\xe5") : std::string_view::npos;
    if (prologue == std::string_view::npos) return Amd64::frame_pointer().rule;
    if (function.offset <= prologue || is_on_quick_way_out(code, prologue, function.offset))
        return above_stack_pointer(8);
    return function.offset == prologue + 1 ? above_stack_pointer(16) : Amd64::frame_pointer().rule;
}

/// Where the pushes start that, with the `sub rsp` after them, make a frame of `size` bytes.
std::optional<uint64_t> find_prologue(Bytes code, int64_t size) {
    constexpr uint64_t kFarthest = 256;
    for (uint64_t start = 0; start < std::min<uint64_t>(code.size(), kFarthest); start++) {
        Run pushes = Run::at(code, start, UINT64_MAX, kPush);
        ByteReader reader(code.subspan(pushes.end));
        std::string_view opcode = as_text(reader.take(3));
        int64_t rest = opcode == "\x48\x83\xec"   ? reader.read<uint8_t>()
                       : opcode == "\x48\x81\xec" ? reader.read<uint32_t>()
                                                  : 0;
        if (int64_t{8} * (pushes.count + 1) + rest == size) return start;
    }
    return std::nullopt;
}

/// The entry lists the saved registers too, but the prologue has to be read anyway.
Rule without_frame(const BareCode& function, int64_t size) {
    uint64_t start = find_prologue(function.bytes, size).value_or(0);
    if (function.interrupted &&
        is_on_quick_way_out(as_text(function.bytes), start, function.offset))
        return above_stack_pointer(8);
    Run pushes = Run::at(function.bytes, start, function.offset, kPush);
    bool is_early = function.interrupted && function.offset <= pushes.end;
    Rule rule = above_stack_pointer(is_early ? int64_t{8} * (pushes.count + 1) : size);
    if (pushes.rbp) rule.registers[kRbp] = {Location::Kind::kAtOffset, -16 - 8 * *pushes.rbp};
    return rule;
}

}  // namespace

std::optional<Rule> in_epilogue(const BareCode& function) {
    Run pops = Run::at(function.bytes, function.offset, UINT64_MAX, kPop);
    std::string_view before = as_text(function.bytes).substr(0, function.offset);
    auto has_behind = [&](size_t size, std::string_view start) {
        return before.size() >= size && before.substr(before.size() - size).starts_with(start);
    };
    bool follows_pop = pops.count > 0 || (!before.empty() && (before.back() & 0xf8) == kPop) ||
                       has_behind(4, "\x48\x83\xc4") || has_behind(7, "\x48\x81\xc4");
    if (!leaves(function.bytes, pops.end, follows_pop)) return std::nullopt;
    Rule rule = above_stack_pointer(int64_t{8} * (pops.count + 1));
    if (pops.rbp)
        rule.registers[kRbp] = {Location::Kind::kAtOffset, 8 * *pops.rbp - rule.cfa_value};
    return rule;
}

std::optional<Rule> expand(CompactEntry entry, const BareCode& function) {
    if (entry.mode() < kFrame || entry.mode() > kLargeStack) return std::nullopt;
    if (auto rule = function.interrupted ? in_epilogue(function) : std::nullopt) return rule;
    if (entry.mode() == kFrame) return with_frame(function);
    int64_t size = int64_t{8} * entry.bits(16, 8);
    if (entry.mode() == kLargeStack) {
        // It tells where the operand of `sub rsp` is.
        ByteReader reader(function.bytes);
        reader.seek(entry.bits(16, 8));
        size = reader.read<uint32_t>() + int64_t{8} * entry.bits(13, 3);
        if (!reader.ok()) return std::nullopt;
    }
    return without_frame(function, size);
}

}  // namespace sonde::unwind::x86_64
