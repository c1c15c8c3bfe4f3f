#pragma once

#include <optional>
#include <string_view>

#include "journal/binary.hpp"

namespace sonde::debuginfo {

/// An operand that counts from the instruction's own address.
struct Reference {
    enum class Kind : uint8_t {
        kJump,
        kCall,
        /// The instruction computes the address.
        kAddress,
        /// The instruction reads or writes the memory there.
        kMemory,
        /// Arm's first step to an address, which another instruction completes.
        kPage,
    };
    Kind kind = Kind::kJump;
    /// As the binary is linked.
    uint64_t address = 0;
    /// Where the operand begins in the text, if the address is to replace it. It is then the last.
    size_t position = std::string_view::npos;
};

/// `text` is what `disassemble` gives for the `size` bytes that are linked at `address`.
std::optional<Reference> find_reference(journal::Cpu cpu, std::string_view text, uint64_t address,
                                        uint32_t size);

}  // namespace sonde::debuginfo
