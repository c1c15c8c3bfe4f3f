#pragma once

#include <functional>

#include "object/elf/elf.hpp"
#include "object/symbol_table.hpp"

namespace sonde::object {

/// Adds .symtab and .dynsym of `elf`, which may be a binary or its debug file. Without .symtab, it
/// adds the functions that Go lists. A damaged table adds nothing.
void add_symbol_tables(const Elf& elf, SymbolTable& table);
/// The same in isolation (see isolated.hpp), until `allowance` is used up.
void add_symbol_tables_isolated(const Elf& elf, Allowance& allowance, SymbolTable& table);
/// The exported functions that have no size, which `add_symbol_tables` leaves out. `table` keeps
/// their names, and is otherwise unchanged.
std::vector<Symbol> read_unsized_exports(const Elf& elf, SymbolTable& table);

/// Where the binary defines each of `names` among its dynamic symbols, code or data. The search is
/// quick if the binary lacks the first name.
std::vector<std::optional<ImageRange>> find_exported(const Elf& elf,
                                                     std::span<const std::string_view> names);

/// An entry of the global offset table, and what the loader puts there.
struct Slot {
    ImageAddress address{};
    /// A symbol's name, or if that is empty, an address in the same file.
    std::string_view name;
    ImageAddress target{};
};
void for_each_slot(const Elf& elf, const std::function<void(const Slot&)>& visit);

}  // namespace sonde::object
