#pragma once

#include <bit>

#include "sonde/perf/record.hpp"
#include "unwind/arch.hpp"

/// Between perf_event's numbers for registers and DWARF's.
namespace sonde::decoders {

/// Each register lengthens the target's pause, so these are only the ones that whole functions
/// compute their frames from. On arm64: x29, the link register, sp and pc; and x12 while a large
/// frame is probed. On x86-64: bp, sp and ip; bx in the loader; di in vfork; and ax, r9, r10 and
/// r11 in realigned stacks and in the hand-written code of cryptographic libraries.
constexpr uint64_t kSampledRegisters =
    unwind::kNativeCpu == journal::Cpu::kArm64 ? 0x1e0001000 : 0xe01e3;

inline unwind::Registers read_registers(unwind::Arm64 /*arch*/, const perf::Registers& sampled) {
    unwind::Registers registers;
    size_t index = 0;
    // The numbers are the same.
    for (uint64_t rest = sampled.mask; rest != 0; rest &= rest - 1, index++) {
        if (size_t bit = std::countr_zero(rest); bit < kMaxRegisters)
            registers.set(bit, sampled.values[index]);
    }
    registers.instruction = registers.get(unwind::Arm64::kRoles.instruction_pointer).value_or(0);
    return registers;
}

inline unwind::Registers read_registers(unwind::Amd64 /*arch*/, const perf::Registers& sampled) {
    constexpr uint8_t kNo = kMaxRegisters;
    // ax, bx, cx, dx, si, di, bp, sp, ip; flags and six segment registers; r8 to r15.
    constexpr std::array<uint8_t, 24> kDwarfNumbers{0,  3,   2,   1,   4,   5,   6,   7,
                                                    16, kNo, kNo, kNo, kNo, kNo, kNo, kNo,
                                                    8,  9,   10,  11,  12,  13,  14,  15};
    unwind::Registers registers;
    size_t index = 0;
    for (size_t bit = 0; bit < kDwarfNumbers.size(); bit++) {
        if ((sampled.mask >> bit & 1) == 0) continue;
        if (kDwarfNumbers[bit] != kNo) registers.set(kDwarfNumbers[bit], sampled.values[index]);
        index++;
    }
    registers.instruction = registers.get(unwind::Amd64::kRoles.instruction_pointer).value_or(0);
    return registers;
}

}  // namespace sonde::decoders
