#pragma once

#include "object/elf/elf.hpp"

namespace sonde::debuginfo {

/// The small ELF file of function names that some distributions pack into a stripped binary.
std::optional<object::Elf> read_mini_debug_info(const object::Elf& binary);

}  // namespace sonde::debuginfo
