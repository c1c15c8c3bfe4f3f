#include "unwind/aarch64/arch.hpp"

#include "unwind/aarch64/flow.hpp"
#include "unwind/aarch64/instruction.hpp"

namespace sonde::unwind {

using aarch64::Instruction;

bool Arm64::installs_handlers(const Rule& rule) noexcept {
    // x0 to x3 carry the exception to its handler. The loader's trampoline saves all arguments.
    auto is_saved = [&](size_t n) { return rule.registers[n].kind() == Location::Kind::kAtOffset; };
    return is_saved(0) && is_saved(3) && !is_saved(4);
}

std::optional<int64_t> Arm64::call_target(Bytes code) noexcept {
    Instruction first = Instruction::at(code, 0);
    return first.is_direct_call() ? first.distance() : std::nullopt;
}

bool Arm64::is_empty_function(Bytes code) noexcept {
    for (size_t at = 0;; at += Instruction::kSize) {
        Instruction next = Instruction::at(code, at);
        if (next.word != Instruction::kNop && !next.marks_entry()) return next.is_return();
    }
}

bool Arm64::ends_in_call(Bytes code) noexcept {
    Instruction last = Instruction::at(code, code.size() - Instruction::kSize);
    return last.is_direct_call() || last.is_indirect_call();
}

bool Arm64::enters_handler(Bytes code) noexcept {
    for (size_t at = 0; at < code.size(); at += Instruction::kSize) {
        Instruction next = Instruction::at(code, at);
        // add sp, sp, x4, or x5 since GCC 14.
        if (next.is(0xfffeffff, 0x8b2463ff))
            return at != 0 || !Instruction::at(code, 4).is_return();
        if (next.is_return() && at >= 2 * Instruction::kSize) break;
    }
    return false;
}

void Arm64::mend_lazy_binding(Rule& rule, Bytes code) noexcept {
    constexpr int32_t kPushed = 16;
    constexpr uint32_t kSaveArguments = 0xa9b327e8;  // stp x8, x9, [sp, #-208]!
    Location& link = rule.registers[kRoles.link_register];
    bool is_at_entry = link.kind() == Location::Kind::kSame &&
                       Instruction::at(code, Instruction::kSize).word == kSaveArguments;
    if (rule.cfa != Rule::Cfa::kRegister || rule.signal_frame ||
        (is_at_entry ? rule.cfa_value != 0 : link != Location(Location::Kind::kAtOffset, 8)))
        return;
    rule.cfa_value += kPushed;
    for (Location& saved : rule.registers) {
        if (saved.kind() == Location::Kind::kAtOffset)
            saved = {saved.kind(), saved.value() - kPushed};
    }
    // It has popped them, and is about to jump.
    if (rule.cfa_value == 0) link = {};
}

Recipe Arm64::leaf() noexcept {
    return {.basis = Recipe::Basis::kInstructions,
            .rule = {.cfa = Rule::Cfa::kRegister,
                     .cfa_register = kRoles.stack_pointer,
                     .return_register = kRoles.link_register}};
}

Recipe Arm64::frame_pointer() noexcept {
    Recipe recipe = leaf();
    recipe.basis = Recipe::Basis::kFramePointer;
    recipe.rule.cfa_register = kRoles.frame_pointer;
    recipe.rule.cfa_value = 16;
    recipe.rule.registers[kRoles.frame_pointer] = {Location::Kind::kAtOffset, -16};
    recipe.rule.registers[kRoles.link_register] = {Location::Kind::kAtOffset, -8};
    return recipe;
}

Recipe Arm64::root() noexcept {
    Recipe recipe = leaf();
    recipe.rule.registers[kRoles.link_register] = {Location::Kind::kUndefined, 0};
    return recipe;
}

bool Arm64::is_signal_return(Bytes code) noexcept {
    constexpr uint32_t kLoadCallNumber = 0xd2801168;  // mov x8, #139
    return Instruction::at(code, 0).word == kLoadCallNumber &&
           Instruction::at(code, Instruction::kSize).word == Instruction::kSystemCall;
}

bool Arm64::is_fiber_exit(Bytes code) noexcept {
    // glibc's makecontext: a nop, which may be the hint for branch targets; mov x0, x19.
    constexpr std::string_view kMove = "\xe0\x03\x13\xaa";
    std::string_view text = as_text(code);
    return text.size() >= 8 && text.substr(2, 2) == "\x03\xd5" && text.substr(4, 4) == kMove;
}

Recipe Arm64::signal_return() noexcept {
    // The stack holds a siginfo_t, then a ucontext_t whose context has the fault's address first.
    constexpr int32_t kFirstRegister = 128 + 176 + 8;
    Recipe recipe = leaf();
    recipe.basis = Recipe::Basis::kTable;
    recipe.rule.signal_frame = true;
    recipe.rule.return_register = kRoles.instruction_pointer;
    for (int32_t number = 0; number <= kRoles.instruction_pointer; number++)
        recipe.rule.registers[number] = {Location::Kind::kAtOffset, kFirstRegister + 8 * number};
    return recipe;
}

void Arm64::start_from_frame_pointer(Recipe& recipe) noexcept {
    Rule& rule = recipe.rule;
    if (rule.cfa != Rule::Cfa::kRegister || rule.cfa_register != kRoles.stack_pointer ||
        rule.is_root() || rule.signal_frame)
        return;
    Location record = rule.registers[kRoles.frame_pointer];
    if (record.kind() != Location::Kind::kAtOffset ||
        rule.registers[kRoles.link_register] != Location(record.kind(), record.value() + 8)) {
        recipe.basis = Recipe::Basis::kNone;
        return;
    }
    rule.cfa_register = kRoles.frame_pointer;
    rule.cfa_value = -record.value();
}

Recipe Arm64::infer(const BareCode& bare) noexcept {
    if (bare.kind == BareCode::Kind::kStubs) return leaf();
    if (bare.kind == BareCode::Kind::kFunction) {
        if (auto rule = aarch64::follow_flow(bare.bytes, bare.offset))
            return {Recipe::Basis::kInstructions, *rule};
    }
    if (!bare.interrupted) return frame_pointer();
    // stp x29, x30, [sp, #-N]!
    auto pushes_record = [](Instruction code) { return code.is(0xffe07fff, 0xa9a07bfd); };
    Instruction next = Instruction::at(bare.bytes, bare.offset);
    if (next.is_return() || next.marks_entry() || pushes_record(next)) return leaf();
    if (Instruction last = Instruction::at(bare.bytes, bare.offset - Instruction::kSize);
        pushes_record(last)) {
        Recipe recipe = leaf();
        recipe.rule.cfa_value = -8 * last.signed_bits(15, 7);
        return recipe;
    }
    if (bare.kind == BareCode::Kind::kUnknown) return frame_pointer();
    // In a function that keeps no record, the frame pointer would skip the caller.
    for (size_t at = 0; at < bare.bytes.size(); at += Instruction::kSize) {
        Instruction code = Instruction::at(bare.bytes, at);
        if (code.addend() && code.target() == kRoles.frame_pointer) return frame_pointer();
    }
    return {.basis = Recipe::Basis::kNone};
}

}  // namespace sonde::unwind
