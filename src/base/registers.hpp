#pragma once

#include <array>
#include <optional>

#include "base/units.hpp"

namespace sonde {

/// Registers go by their DWARF numbers. Higher ones, such as vector registers, never lead to a
/// caller.
constexpr size_t kMaxRegisters = 33;

/// One frame's registers, by DWARF number. Any of them may be unknown.
class CpuRegisters {
public:
    Address instruction = 0;

    void set(size_t number, std::optional<uint64_t> value) noexcept {
        values_[number] = value.value_or(0);
        known_ = (known_ & ~(uint64_t{1} << number)) | uint64_t{value.has_value()} << number;
    }
    std::optional<uint64_t> get(uint64_t number) const noexcept {
        if (number >= kMaxRegisters || (known_ >> number & 1) == 0) return std::nullopt;
        return values_[number];
    }

private:
    std::array<uint64_t, kMaxRegisters> values_{};
    uint64_t known_ = 0;
};

}  // namespace sonde
