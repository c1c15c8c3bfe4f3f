#pragma once

#include "object/elf/elf.hpp"
#include "object/symbol_table.hpp"

namespace sonde::unwind::x86_64 {

/// Reads the code of a stripped x86-64 binary for the functions that `symbols` lacks. Those are the
/// exported ones that have no size, and in a binary with hardly any unwind tables, such as musl's
/// libc, all that the code refers to. The latter have no names.
void add_functions_in_code(const object::Elf& elf, object::SymbolTable& symbols);

}  // namespace sonde::unwind::x86_64
