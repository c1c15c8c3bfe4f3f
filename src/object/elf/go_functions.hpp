#pragma once

#include "object/elf/elf.hpp"
#include "object/symbol_table.hpp"

namespace sonde::object {

/// The functions in the pclntab of Go 1.16 or later, which stripping leaves in place. Empty if the
/// binary has none, or a damaged one. The names point into `storage`.
std::vector<Symbol> read_go_functions(const Elf& elf, Buffer& storage);

}  // namespace sonde::object
