#pragma once

#include <concepts>
#include <cstring>
#include <optional>

#include "unwind/rule.hpp"

namespace sonde::unwind {

using Registers = CpuRegisters;

/// A function may keep data this far below the stack pointer.
constexpr uint64_t kRedZone = 128;
/// A stack is at most this large by default. Further away, an address was never that stack's.
constexpr uint64_t kPlausibleStack = 8 * kMiB;

/// Gives the word at an address, or false where the stack is not available.
template <class Stack>
concept StackReader = requires(const Stack& stack, Address address, uint64_t& word) {
    { stack.read(address, word) } -> std::same_as<bool>;
};

/// A copy of the top of a stack. It may be in two pieces, as it is across the end of a ring.
class StackCopy {
public:
    StackCopy(Address start, Bytes first, Bytes second = {}) noexcept
        : start_(start),
          first_(first),
          second_(second),
          contiguous_(first.size() < 8 ? 0 : first.size() - 7) {}

    bool read(Address address, uint64_t& word) const noexcept {
        uint64_t offset = address - start_;
        if (offset < contiguous_) [[likely]] {
            std::memcpy(&word, first_.data() + offset, sizeof word);
            return true;
        }
        uint64_t size = first_.size() + second_.size();
        if (size < 8 || offset > size - 8) return false;
        word = 0;
        for (uint64_t at = offset + 8; at-- > offset;) {
            word = word << 8 | (at < first_.size() ? first_[at] : second_[at - first_.size()]);
        }
        return true;
    }

private:
    Address start_;
    Bytes first_;
    Bytes second_;
    /// The offsets below this start a word that lies wholly in `first_`.
    uint64_t contiguous_;
};

/// A frame's registers and stack behind one non-template face, for the rare rules that need more
/// than the fast path gives.
class Frame {
public:
    template <StackReader Stack>
    Frame(const Registers& registers, const Stack& stack) noexcept
        : registers_(&registers),
          stack_(&stack),
          read_([](const void* erased, Address address, uint64_t& word) {
              return static_cast<const Stack*>(erased)->read(address, word);
          }) {}

    const Registers& registers() const noexcept { return *registers_; }
    /// The same memory, with other registers.
    Frame with(const Registers& registers) const noexcept {
        Frame other = *this;
        other.registers_ = &registers;
        return other;
    }

    std::optional<uint64_t> read(Address address) noexcept {
        uint64_t word = 0;
        if (read_(stack_, address, word)) return word;
        unreadable_ = address;
        return std::nullopt;
    }
    /// The address of the last read that failed.
    std::optional<Address> unreadable() const noexcept { return unreadable_; }

private:
    const Registers* registers_;
    const void* stack_;
    bool (*read_)(const void*, Address, uint64_t&);
    std::optional<Address> unreadable_;
};

/// The DWARF numbers that a CPU gives to the registers that every walk needs.
struct RegisterRoles {
    uint8_t stack_pointer = 0;
    uint8_t frame_pointer = 0;
    uint8_t instruction_pointer = 0;
    /// Where a call leaves its return address; kMaxRegisters if on the stack.
    uint8_t link_register = kMaxRegisters;
    /// The bits of a return address that are not its signature.
    uint64_t address_mask = UINT64_MAX;
};

/// Evaluates the DWARF expression at `offset` in `expressions`, with `cfa` already on its stack if
/// given. Nothing if it is damaged, runs long or needs an unknown value. Signal-safe.
std::optional<uint64_t> evaluate(Bytes expressions, int32_t offset, std::optional<uint64_t> cfa,
                                 Frame& frame) noexcept;

/// Computes every register of the caller. Returns why that is impossible, or nothing on success.
/// Signal-safe.
std::optional<WalkEnd> step_exactly(const Recipe& recipe, RegisterRoles roles, Frame& frame,
                                    Registers& caller) noexcept;

}  // namespace sonde::unwind
