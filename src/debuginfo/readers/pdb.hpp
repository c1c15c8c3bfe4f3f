#pragma once

#include "object/foreign.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// Through DbgHelp on Windows, and through LLVM elsewhere. `binary` is null unless it was found.
/// `functions` are its own, and keep a public symbol within its function.
void add_pdb(const object::ForeignFile& file, const object::ForeignFile* binary,
             const object::ForeignFile::Functions& functions, std::span<const uint64_t> addresses,
             profile::SymbolSet& set);

}  // namespace sonde::debuginfo
