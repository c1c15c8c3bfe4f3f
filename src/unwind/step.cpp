// Signal-safe: no lock, allocation or system call.
#include "unwind/frame.hpp"

namespace sonde::unwind {
namespace {

using Kind = Location::Kind;
using Basis = Recipe::Basis;

std::optional<uint64_t> compute_cfa(const Recipe& recipe, Frame& frame) noexcept {
    const Rule& rule = recipe.rule;
    if (rule.cfa == Rule::Cfa::kExpression) {
        return evaluate(recipe.expressions, rule.cfa_value, std::nullopt, frame);
    }
    if (rule.cfa == Rule::Cfa::kInvalid) return std::nullopt;
    return frame.registers().get(rule.cfa_register).value_or(0) +
           static_cast<uint64_t>(rule.cfa_value);
}

std::optional<uint64_t> recover(const Recipe& recipe, size_t number, Address cfa, Address sp,
                                Frame& frame) noexcept {
    Location location = recipe.rule.registers[number];
    std::optional<Address> slot = cfa + static_cast<uint64_t>(location.value());
    switch (location.kind()) {
        case Kind::kSame: return frame.registers().get(number);
        case Kind::kUndefined: return std::nullopt;
        case Kind::kOffset: return slot;
        case Kind::kRegister: return frame.registers().get(static_cast<uint64_t>(location.value()));
        case Kind::kExpression: return evaluate(recipe.expressions, location.value(), cfa, frame);
        case Kind::kAtExpression:
            slot = evaluate(recipe.expressions, location.value(), cfa, frame);
            break;
        case Kind::kAtOffset: break;
    }
    if (!slot) return std::nullopt;
    // Compilers leave a rule standing after the epilogue has popped the register. The slot is then
    // below the stack pointer, outside any copy, and the register already holds the value.
    bool is_popped = *slot < sp && number != recipe.rule.return_register;
    return is_popped ? frame.registers().get(number) : frame.read(*slot);
}

WalkEnd failure(Basis basis, const Frame& frame, Address sp) noexcept {
    auto missed = frame.unreadable();
    if (missed && *missed < sp && sp - *missed <= kRedZone) return WalkEnd::kBelowStackPointer;
    if (missed && *missed - sp < kPlausibleStack) return WalkEnd::kStackCopy;
    if (basis != Basis::kTable) return WalkEnd::kNoUnwindInfo;
    return missed ? WalkEnd::kOtherStack : WalkEnd::kBadUnwindInfo;
}

}  // namespace

std::optional<WalkEnd> step_exactly(const Recipe& recipe, RegisterRoles roles, Frame& frame,
                                    Registers& caller) noexcept {
    if (recipe.basis == Basis::kUnmapped) return WalkEnd::kUnmappedCode;
    if (recipe.basis == Basis::kFileMissing) return WalkEnd::kFileMissing;
    if (recipe.basis == Basis::kNone) return WalkEnd::kNoUnwindInfo;
    if (recipe.basis == Basis::kThrowing) return WalkEnd::kThrowing;
    if (recipe.basis == Basis::kPending) return WalkEnd::kPending;
    const Rule& rule = recipe.rule;
    if (rule.is_root()) return WalkEnd::kRoot;

    Address sp = frame.registers().get(roles.stack_pointer).value_or(0);
    if (rule.cfa == Rule::Cfa::kRegister && !frame.registers().get(rule.cfa_register))
        return WalkEnd::kRegisterMissing;
    auto cfa = compute_cfa(recipe, frame);
    // Stacks grow down, except that a signal handler may have a stack of its own.
    if (!cfa || (*cfa < sp && !rule.signal_frame)) return failure(recipe.basis, frame, sp);
    bool follows_frame_pointer = recipe.basis == Basis::kFramePointer;
    if (follows_frame_pointer && (*cfa % 8 != 0 || *cfa - sp < 16)) return WalkEnd::kNoUnwindInfo;
    auto return_address = recover(recipe, rule.return_register, *cfa, sp, frame);
    if (!return_address && rule.registers[rule.return_register].kind() == Kind::kSame &&
        rule.return_register == roles.link_register)
        return WalkEnd::kRegisterMissing;
    if (!return_address) return failure(recipe.basis, frame, sp);
    *return_address &= roles.address_mask;

    caller = {};
    for (size_t number = 0; number < kMaxRegisters; number++) {
        // Code without a table does not say which other registers it changed.
        if (follows_frame_pointer && number != roles.frame_pointer) continue;
        caller.set(number, recover(recipe, number, *cfa, sp, frame));
    }
    if (rule.registers[roles.stack_pointer].kind() == Kind::kSame)
        caller.set(roles.stack_pointer, cfa);
    // The call has overwritten it.
    if (roles.link_register < kMaxRegisters && !rule.signal_frame)
        caller.set(roles.link_register, std::nullopt);
    caller.instruction = *return_address;
    if (*cfa == sp && *return_address == frame.registers().instruction)
        return WalkEnd::kBadUnwindInfo;
    // Some thread and fiber entry points end the chain with a null return address.
    if (*return_address == 0 && !rule.signal_frame) {
        return follows_frame_pointer ? WalkEnd::kNoUnwindInfo : WalkEnd::kRoot;
    }
    return std::nullopt;
}

}  // namespace sonde::unwind
