#pragma once

#include "object/foreign.hpp"
#include "object/symbol_table.hpp"
#include "profile/symbol_set.hpp"
#include "unwind/table.hpp"

namespace sonde::symbols {

/// Gives each address its function's bounds, and its name if a symbol covers it. Lines and inlined
/// frames that `set` has already are kept.
void add_names(const object::SymbolTable& symbols, unwind::Table& functions,
               std::span<const uint64_t> addresses, std::string (*demangler)(std::string_view),
               profile::SymbolSet& set);

/// The same for the addresses that debug info has not given a function.
void add_names(const object::ForeignFile::Functions& functions, std::span<const uint64_t> addresses,
               std::string (*demangler)(std::string_view), profile::SymbolSet& set);

}  // namespace sonde::symbols
