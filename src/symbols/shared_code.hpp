#pragma once

#include "object/object_file.hpp"
#include "object/symbol_table.hpp"

/// Compilers and linkers keep only one copy of functions whose code is identical. Nothing in that
/// code says which of them is running.
namespace sonde::symbols {

/// Whether gold, LLD or mold has linked it. GNU ld does not fold.
bool is_from_folding_linker(const object::ObjectFile& file);

/// The symbols of the other functions whose code is that of `symbol`, sorted by name. A mere alias,
/// such as __libc_malloc for malloc, is not among them.
std::vector<std::string_view> functions_folded_into(const object::Symbol& symbol,
                                                    const object::SymbolTable& table,
                                                    bool linker_folds);

}  // namespace sonde::symbols
