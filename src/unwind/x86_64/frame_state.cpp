// Signal-safe: no lock, allocation or system call.
#include "unwind/x86_64/frame_state.hpp"

#include <utility>

#include "unwind/x86_64/arch.hpp"

namespace sonde::unwind::x86_64 {
namespace {

using Base = Place::Base;
constexpr int32_t kWordSize = 8;
constexpr Place kUnknownPlace{Base::kUnknown};
constexpr Location kLostRegister{Location::Kind::kUndefined, 0};

/// The preserved registers as instructions number them, and as DWARF does.
constexpr std::array<uint8_t, 6> kEncodedNumbers{3, 5, 12, 13, 14, 15};
constexpr std::array<uint8_t, 6> kDwarfNumbers{3, 6, 12, 13, 14, 15};
constexpr size_t kRbpIndex = 1;

}  // namespace

Place Place::plus(int64_t amount) const noexcept {
    constexpr int64_t kLargestFrame = 1 << 26;
    int64_t sum = offset + amount;
    return is_known() && sum > -kLargestFrame && sum < kLargestFrame
               ? Place{base, static_cast<int32_t>(sum)}
               : kUnknownPlace;
}

FrameState::Preserved* FrameState::preserved(uint8_t number) noexcept {
    for (size_t i = 0; i < kPreservedCount; i++) {
        if (kEncodedNumbers[i] == number) return &preserved_[i];
    }
    return nullptr;
}

Place FrameState::value_of(uint8_t number) const noexcept {
    return number == Instruction::kRsp ? sp_ : number == Instruction::kRbp ? fp_ : kUnknownPlace;
}

void FrameState::assign(uint8_t number, Place value) noexcept {
    if (number == Instruction::kRsp) sp_ = value;
    if (number == Instruction::kRbp) fp_ = value;
    if (Preserved* kept = preserved(number)) kept->source = kUnknownPlace;
}

void FrameState::store(uint8_t number, Place slot) noexcept {
    Preserved* kept = preserved(number);
    if (kept == nullptr || !slot.is_known() || kept->source == kUnknownPlace) return;
    // The first store is the one that saves it, unless that slot has been given up since.
    bool is_saved = kept->saved_at.is_known() &&
                    (!sp_.is_known() ||
                     (kept->saved_at.base == sp_.base && kept->saved_at.offset >= sp_.offset));
    if (!is_saved) *kept = {kept->source, slot, kept->source};
}

void FrameState::load(uint8_t number, Place slot) noexcept {
    assign(number, kUnknownPlace);
    if (Preserved* kept = preserved(number)) {
        if (kept->saved_at == slot) {
            *kept = {kept->saved_source};
        } else {
            kept->source = slot;
        }
    }
}

void FrameState::push() noexcept {
    sp_ = sp_.plus(-kWordSize);
    if (sp_.base != highest_pushed_.base || sp_.offset > highest_pushed_.offset)
        highest_pushed_ = sp_;
}

bool FrameState::has_pushed_over(Place slot) const noexcept {
    return highest_pushed_.base == slot.base && highest_pushed_.offset >= slot.offset;
}

void FrameState::pop(uint8_t number) noexcept {
    Place slot = std::exchange(sp_, sp_.plus(kWordSize));
    has_left_frame_ |= number == Instruction::kRbp && slot == Place{Base::kFramePointer};
    load(number, slot);
}

/// Handles the moves and sums through which stack addresses pass. False for other instructions.
bool FrameState::execute_wide(const Instruction& code) noexcept {
    constexpr uint8_t kAdd = 0;
    constexpr uint8_t kSubtract = 5;
    Place address = value_of(code.rm).plus(code.displacement);
    switch (code.opcode) {
        case 0x89:  // mov rm, reg
            code.is_memory ? store(code.reg, address) : assign(code.rm, value_of(code.reg));
            return true;
        case 0x8b:  // mov reg, rm
            code.is_memory ? load(code.reg, address) : assign(code.reg, value_of(code.rm));
            return true;
        case 0x8d:  // lea
            assign(code.reg, address);
            return true;
        case 0x81:
        case 0x83:
            if (code.is_memory || (code.extension() != kAdd && code.extension() != kSubtract))
                return false;
            assign(code.rm,
                   address.plus(code.extension() == kAdd ? code.immediate : -code.immediate));
            return true;
        default: return false;
    }
}

void FrameState::execute(const Instruction& code) noexcept {
    constexpr uint16_t kEnter = 0xc8;
    constexpr uint16_t kLeave = 0xc9;
    constexpr uint16_t kSystemCall = 0x0f05;
    uint16_t opcode = code.opcode;
    if (code.is_wide && execute_wide(code)) return;
    if (opcode >> 3 == 0x50 >> 3) {
        push();
        return store(code.rm, sp_);
    }
    if (opcode >> 3 == 0x58 >> 3) return pop(code.rm);
    if (opcode == kLeave) {
        sp_ = fp_;
        return pop(Instruction::kRbp);
    }
    // The pushes and pops of numbers, flags and memory.
    if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        (opcode == 0xff && code.extension() == 6))
        push();
    if (opcode == 0x9d || opcode == 0x8f) sp_ = sp_.plus(kWordSize);
    if (opcode == kEnter) sp_ = fp_ = kUnknownPlace;
    // The child of `clone` marks its outermost frame with `xor ebp, ebp`.
    has_called_kernel_ |= opcode == kSystemCall;
    is_new_thread_ |= has_called_kernel_ && opcode == 0x31 && !code.is_memory &&
                      code.reg == Instruction::kRbp && code.rm == Instruction::kRbp &&
                      !preserved_[kRbpIndex].saved_at.is_known();
    if (auto number = code.destination()) assign(*number, kUnknownPlace);
}

std::optional<Rule> FrameState::rule_at_end() const noexcept {
    if (is_new_thread_) return Amd64::root().rule;
    // Only a frame pointer points to its own saved value. It stays right if rsp varies.
    bool has_frame = fp_.base == Base::kStackPointer && fp_ == preserved_[kRbpIndex].saved_at;
    // V8's builtins pop the return address, add arguments, and push it again.
    if (has_pushed_over({Base::kStackPointer}))
        return has_frame ? std::optional(Amd64::frame_pointer().rule) : std::nullopt;
    Place base = has_frame ? fp_ : sp_;
    if (base.base != Base::kStackPointer || base.offset > 0) return std::nullopt;
    Rule rule =
        Amd64::rule_from(has_frame ? Amd64::kRoles.frame_pointer : Amd64::kRoles.stack_pointer,
                         kWordSize - base.offset);
    for (size_t i = 0; i < kPreservedCount; i++) {
        const Preserved& kept = preserved_[i];
        bool is_saved =
            kept.saved_at.base == Base::kStackPointer && kept.saved_source.base == Base::kNone;
        if (!is_saved && kept.source.base == Base::kNone) continue;
        rule.registers[kDwarfNumbers[i]] =
            is_saved ? Location(Location::Kind::kAtOffset, kept.saved_at.offset - kWordSize)
                     : kLostRegister;
    }
    return rule;
}

std::optional<Rule> FrameState::rule_at_start(uint16_t popped) const noexcept {
    bool is_from_sp = sp_.base == Base::kStackPointer;
    // The return address must have been there when the path began.
    if (!sp_.is_known() || sp_.offset < 0 || has_pushed_over(sp_)) return std::nullopt;
    int32_t cfa = sp_.offset + kWordSize + popped;
    Rule rule = Amd64::rule_from(
        is_from_sp ? Amd64::kRoles.stack_pointer : Amd64::kRoles.frame_pointer, cfa);
    rule.registers[rule.return_register] = {Location::Kind::kAtOffset, sp_.offset - cfa};
    for (size_t i = 0; i < kPreservedCount; i++) {
        Place source = preserved_[i].source;
        if (source.base == Base::kNone) continue;
        rule.registers[kDwarfNumbers[i]] =
            source.base == sp_.base && (!is_from_sp || source.offset >= 0)
                ? Location(Location::Kind::kAtOffset, source.offset - cfa)
                : kLostRegister;
    }
    return rule;
}

}  // namespace sonde::unwind::x86_64
