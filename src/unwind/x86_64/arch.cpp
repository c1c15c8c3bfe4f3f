#include "unwind/x86_64/arch.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"

namespace sonde::unwind {
namespace {

using Basis = Recipe::Basis;
constexpr size_t kAbsent = std::string_view::npos;

constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";
constexpr std::string_view kPushRbp = "\x55";
constexpr std::string_view kMoveRspToRbp = "\x48\x89\xe5";
constexpr std::string_view kSetUpFrame = "\x55\x48\x89\xe5";
/// lea rbp, [rsp + N], with one byte of N and with four.
constexpr std::string_view kPointRbpNear = "\x48\x8d\x6c\x24";
constexpr std::string_view kPointRbpFar = "\x48\x8d\xac\x24";
constexpr std::string_view kReturn = "\xc3";
constexpr std::string_view kJump = "\xe9";
constexpr std::string_view kPushNumber = "\x68";
constexpr std::string_view kPushFromMemory = "\xff\x35";
constexpr std::string_view kSubtractByteFromRsp = "\x48\x83\xec";
constexpr std::string_view kSubtractFromRsp = "\x48\x81\xec";
/// syscall; test rax, rax; jl. glibc ends the table of `clone` here, as both threads pass through.
constexpr std::string_view kAfterClone = "\x0f\x05\x48\x85\xc0\x7c";
constexpr size_t kPrologueSize = 48;

/// CFA = `base` + `offset`, with the return address just below it.
Recipe relative_to(uint8_t base, int32_t offset, Basis basis) noexcept {
    Recipe recipe{.basis = basis,
                  .rule = {.cfa = Rule::Cfa::kRegister,
                           .cfa_register = base,
                           .return_register = Amd64::kRoles.instruction_pointer,
                           .cfa_value = offset}};
    recipe.rule.registers[recipe.rule.return_register] = {Location::Kind::kAtOffset, -8};
    return recipe;
}

/// `bytes` lie on the stack above the return address's slot.
Recipe after_pushing(int32_t bytes) noexcept {
    return relative_to(Amd64::kRoles.stack_pointer, 8 + bytes, Basis::kInstructions);
}

bool has_at(std::string_view code, uint64_t offset, std::string_view bytes) noexcept {
    return offset <= code.size() && code.substr(offset).starts_with(bytes);
}

Recipe infer_in_stub(std::string_view code, uint64_t offset) noexcept {
    // The first entry pushes arguments for the loader, differently in each linker.
    if (code.substr(0, 8).find(kPushFromMemory) != kAbsent) return {.basis = Basis::kNone};
    bool has_pushed = has_at(code, offset - 5, kPushNumber) && has_at(code, offset, kJump);
    return after_pushing(has_pushed ? 8 : 0);
}

Recipe infer_without_frame(std::string_view code, const BareCode& bare) noexcept {
    // This is the whole of _init and _fini: sub rsp, 8 at the start, and add rsp, 8 before ret.
    if (has_at(code, 0, kSubtractByteFromRsp) && has_at(code, 3, "\x08")) return after_pushing(8);
    // A function that calls must have moved the stack pointer; one that starts with a push has.
    auto is_push = [&](size_t at) { return at < code.size() && (code[at] & 0xf8) == 0x50; };
    bool moves_stack = !bare.interrupted || is_push(0) || (has_at(code, 0, "\x41") && is_push(1)) ||
                       code.find(kSubtractByteFromRsp) != kAbsent ||
                       code.find(kSubtractFromRsp) != kAbsent;
    return moves_stack ? Recipe{.basis = Basis::kNone} : after_pushing(0);
}

Recipe infer_in_function(std::string_view code, const BareCode& bare) noexcept {
    uint64_t skipped = code.starts_with(kEndBranch) ? kEndBranch.size() : 0;
    if (bare.interrupted && bare.offset <= skipped) return after_pushing(0);
    code.remove_prefix(skipped);
    uint64_t offset = bare.offset - skipped;
    // The compiler may schedule other instructions before and between the two.
    size_t move = code.substr(0, kPrologueSize).find(kMoveRspToRbp);
    size_t push = move == kAbsent ? kAbsent : code.substr(0, move).find(kPushRbp);
    if (push == kAbsent) {
        // Go before 1.21 allocates its frame first, then saves rbp and points it at the slot.
        size_t point = std::min(code.substr(0, kPrologueSize).find(kPointRbpNear),
                                code.substr(0, 2 * kPrologueSize).find(kPointRbpFar));
        if (point != kAbsent)
            return offset > point ? Amd64::frame_pointer() : Recipe{.basis = Basis::kNone};
        // A function with a quick way out sets up its frame only after that.
        return offset > code.find(kSetUpFrame) ? Amd64::frame_pointer()
                                               : infer_without_frame(code, bare);
    }
    if (offset > move) return Amd64::frame_pointer();
    return after_pushing(offset > push ? 8 : 0);
}

}  // namespace

bool Amd64::installs_handlers(const Rule& rule) noexcept {
    // No other function saves rax and rdx, which carry the exception to its handler.
    return rule.registers[0].kind() == Location::Kind::kAtOffset &&
           rule.registers[1].kind() == Location::Kind::kAtOffset;
}

std::optional<int64_t> Amd64::call_target(Bytes code) noexcept {
    ByteReader reader(code);
    bool is_call = reader.read<uint8_t>() == 0xe8;
    int64_t distance = reader.read<int32_t>();
    return is_call && reader.ok()
               ? std::optional(static_cast<int64_t>(reader.position()) + distance)
               : std::nullopt;
}

bool Amd64::is_empty_function(Bytes code) noexcept {
    std::string_view rest = as_text(code);
    if (rest.starts_with(kEndBranch)) rest.remove_prefix(kEndBranch.size());
    return has_at(rest, rest.find_first_not_of('\x90'), kReturn);
}

Recipe Amd64::frame_pointer() noexcept {
    Recipe recipe = relative_to(kRoles.frame_pointer, 16, Basis::kFramePointer);
    recipe.rule.registers[kRoles.frame_pointer] = {Location::Kind::kAtOffset, -16};
    return recipe;
}

Recipe Amd64::root() noexcept {
    Recipe recipe = after_pushing(0);
    recipe.rule.registers[recipe.rule.return_register] = {Location::Kind::kUndefined, 0};
    return recipe;
}

Recipe Amd64::infer(const BareCode& bare) noexcept {
    std::string_view code = as_text(bare.bytes);
    uint64_t offset = bare.offset;
    if (bare.kind == BareCode::Kind::kStubs) return infer_in_stub(code, offset);
    if (bare.interrupted) {
        if (has_at(code, offset, kReturn) || has_at(code, offset, kEndBranch) ||
            has_at(code, offset - 2, kAfterClone) || has_at(code, offset, kSetUpFrame)) {
            return after_pushing(0);
        }
        if (has_at(code, offset - 1, kSetUpFrame)) {
            return after_pushing(8);
        }
    }
    return bare.kind == BareCode::Kind::kFunction ? infer_in_function(code, bare) : frame_pointer();
}

}  // namespace sonde::unwind
