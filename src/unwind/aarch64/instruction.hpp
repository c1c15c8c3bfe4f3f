#pragma once

#include <cstring>
#include <optional>

#include "base/units.hpp"

namespace sonde::unwind::aarch64 {

/// One instruction, with the encodings of the Arm Architecture Reference Manual, section C4.
struct Instruction {
    static constexpr size_t kSize = 4;
    static constexpr uint32_t kNop = 0xd503201f;
    static constexpr uint32_t kSystemCall = 0xd4000001;

    uint32_t word = 0;

    /// Past the end, it is the undefined instruction 0.
    static Instruction at(Bytes code, uint64_t offset) noexcept {
        Instruction found;
        if (code.size() >= kSize && offset <= code.size() - kSize)
            std::memcpy(&found.word, &code[offset], kSize);
        return found;
    }

    bool is(uint32_t mask, uint32_t pattern) const noexcept { return (word & mask) == pattern; }
    uint32_t bits(int first, int count) const noexcept {
        return word >> first & ((1U << count) - 1);
    }
    int32_t signed_bits(int first, int count) const noexcept {
        return static_cast<int32_t>(word << (32 - first - count)) >> (32 - count);
    }
    /// The register that it writes, loads or stores, and the one that it starts from.
    uint32_t target() const noexcept { return bits(0, 5); }
    uint32_t base() const noexcept { return bits(5, 5); }

    /// ret, retaa and retab.
    bool is_return() const noexcept { return is(0xfffff000, 0xd65f0000); }
    bool is_direct_call() const noexcept { return is(0xfc000000, 0x94000000); }
    /// blr and br, and their forms that check a signature.
    bool is_indirect_call() const noexcept { return is(0xfefff000, 0xd63f0000); }
    bool is_indirect_jump() const noexcept { return is(0xfefff000, 0xd61f0000); }
    bool is_direct_jump() const noexcept { return is(0xfc000000, 0x14000000); }
    /// brk and udf.
    bool is_trap() const noexcept { return is(0xffe0001f, 0xd4200000) || is(0xffff0000, 0); }
    /// bti c, paciasp and pacibsp, with which only a function starts.
    bool marks_entry() const noexcept { return word == 0xd503245f || is(0xffffffbf, 0xd503233f); }

    /// Where a direct call, a jump or a conditional branch leads, in bytes from itself.
    std::optional<int32_t> distance() const noexcept {
        if (is_direct_call() || is_direct_jump()) return signed_bits(0, 26) * 4;
        if (is(0xff000000, 0x54000000) || is(0x7e000000, 0x34000000)) return signed_bits(5, 19) * 4;
        if (is(0x7e000000, 0x36000000)) return signed_bits(5, 14) * 4;
        return std::nullopt;
    }

    /// What a 64-bit add or sub of a constant adds to `base`.
    std::optional<int32_t> addend() const noexcept {
        if (!is(0xbf800000, 0x91000000)) return std::nullopt;
        auto amount = static_cast<int32_t>(bits(10, 12) << 12 * bits(22, 1));
        return bits(30, 1) != 0 ? -amount : amount;
    }
};

}  // namespace sonde::unwind::aarch64
