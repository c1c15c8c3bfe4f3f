// Signal-safe: no lock, allocation or system call.
#include "unwind/aarch64/flow.hpp"

#include <bitset>

#include "unwind/aarch64/arch.hpp"
#include "unwind/aarch64/instruction.hpp"
#include "unwind/agenda.hpp"

namespace sonde::unwind::aarch64 {
namespace {

constexpr uint32_t kSp = Arm64::kRoles.stack_pointer;
constexpr uint32_t kFp = Arm64::kRoles.frame_pointer;
constexpr uint32_t kLr = Arm64::kRoles.link_register;
constexpr size_t kMostInstructions = 4096;

/// A load or a store of one or two registers, at a constant distance from its base.
struct Transfer {
    bool loads = false;
    /// It moves general registers, whole.
    bool is_plain = false;
    std::optional<uint32_t> second;
    int32_t offset = 0;
    /// What it adds to the base.
    int32_t advance = 0;

    static std::optional<Transfer> of(Instruction code) noexcept {
        bool loads = code.bits(22, 1) != 0;
        // The two bits are 1 where the base moves afterwards, and 3 where it does so before.
        auto indexed = [&](Transfer transfer, uint32_t mode, int32_t amount) {
            transfer.offset = mode == 1 ? 0 : amount;
            transfer.advance = mode % 2 == 1 ? amount : 0;
            return transfer;
        };
        if (code.is(0x3a000000, 0x28000000)) {
            uint32_t width = code.bits(30, 2);
            int32_t size = 4 << (code.bits(26, 1) != 0 ? width : width / 2);
            return indexed({loads, code.is(0xc4000000, 0x80000000), code.bits(10, 5)},
                           code.bits(23, 2), code.signed_bits(15, 7) * size);
        }
        Transfer single{loads, code.is(0xc4800000, 0xc0000000)};
        if (code.is(0x3b200000, 0x38000000))
            return indexed(single, code.bits(10, 2), code.signed_bits(12, 9));
        if (code.is(0x3b000000, 0x39000000))
            return indexed(single, 0, static_cast<int32_t>(code.bits(10, 12) * 8));
        return std::nullopt;
    }
};

/// Distances are from the CFA, and so never above 0.
struct State {
    static constexpr int32_t kUnknown = 1;

    uint32_t offset = 0;
    int32_t sp = 0;
    int32_t fp = kUnknown;
    /// Where the caller's values are; kUnknown while they are in their registers.
    int32_t fp_slot = kUnknown;
    int32_t lr_slot = kUnknown;

    static int32_t moved(int32_t from, int32_t amount) noexcept {
        bool is_known = from != kUnknown && from + amount <= 0 && from + amount > -(1 << 27);
        return is_known ? from + amount : kUnknown;
    }
    int32_t value_of(uint32_t number) const noexcept {
        return number == kSp ? sp : number == kFp ? fp : kUnknown;
    }

    void note(uint32_t number, bool loads, int32_t slot) noexcept {
        if (number != kFp && number != kLr) return;
        int32_t& saved = number == kFp ? fp_slot : lr_slot;
        if (loads && number == kFp) fp = kUnknown;
        if (loads && saved == slot) {
            saved = kUnknown;
        } else if (!loads && saved == kUnknown) {
            saved = slot;
        }
    }

    void execute(Instruction code) noexcept {
        if (auto addend = code.addend()) {
            int32_t value = moved(value_of(code.base()), *addend);
            if (code.target() == kSp) sp = value;
            if (code.target() == kFp) fp = value;
        } else if (auto transfer = Transfer::of(code)) {
            int32_t slot = moved(value_of(code.base()), transfer->offset);
            if (transfer->is_plain) note(code.target(), transfer->loads, slot);
            if (transfer->is_plain && transfer->second)
                note(*transfer->second, transfer->loads, moved(slot, 8));
            if (code.base() == kSp) sp = moved(sp, transfer->advance);
        } else if (code.is(0xbfe0001f, 0x8b20001f) || code.is(0xff80001f, 0x9200001f)) {
            // A register is added to the stack pointer, or it is aligned.
            sp = kUnknown;
        }
    }

    std::optional<Rule> rule() const noexcept {
        // Only a saved frame pointer is free to point into this frame.
        bool has_record = fp != kUnknown && fp_slot != kUnknown;
        if (!has_record && sp == kUnknown) return std::nullopt;
        Rule made = Arm64::leaf().rule;
        made.cfa_register = has_record ? kFp : kSp;
        made.cfa_value = has_record ? -fp : -sp;
        // A register that was never changed need not be loaded again before its slot is given up.
        auto is_live = [&](int32_t slot) {
            return slot != kUnknown && (sp == kUnknown || slot >= sp);
        };
        if (is_live(fp_slot)) made.registers[kFp] = {Location::Kind::kAtOffset, fp_slot};
        if (is_live(lr_slot)) made.registers[kLr] = {Location::Kind::kAtOffset, lr_slot};
        return made;
    }
};

}  // namespace

std::optional<Rule> follow_flow(Bytes function, uint64_t offset) noexcept {
    size_t size = std::min(function.size(), kMostInstructions * Instruction::kSize);
    std::bitset<kMostInstructions> seen;
    Agenda<State, 96> agenda;
    for (std::optional<State> state = State{}; state; state = agenda.take()) {
        while (state->offset < size && !seen[state->offset / Instruction::kSize]) {
            if (offset - state->offset < Instruction::kSize) return state->rule();
            seen[state->offset / Instruction::kSize] = true;
            Instruction code = Instruction::at(function, state->offset);
            state->execute(code);
            State branch = *state;
            state->offset += Instruction::kSize;
            if (code.is_direct_call() || code.is_indirect_call()) {
                agenda.add(*state, true);
                break;
            }
            if (auto distance = code.distance()) {
                branch.offset += static_cast<uint32_t>(*distance);
                if (branch.offset < size) agenda.add(branch, false);
            }
            if (code.is_direct_jump() || code.is_indirect_jump() || code.is_return() ||
                code.is_trap())
                break;
        }
    }
    return std::nullopt;
}

}  // namespace sonde::unwind::aarch64
