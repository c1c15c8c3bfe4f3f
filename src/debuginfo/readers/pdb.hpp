#pragma once

#include "object/object_file.hpp"
#include "object/symbol_table.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// Through DbgHelp on Windows, and through LLVM elsewhere. `binary` is null unless it was found.
/// `functions` are its own, and keep a public symbol within its function.
void add_pdb(const object::ObjectFile& file, const object::ObjectFile* binary,
             const object::SymbolTable& functions, std::span<const uint64_t> addresses,
             profile::SymbolSet& set);

}  // namespace sonde::debuginfo
