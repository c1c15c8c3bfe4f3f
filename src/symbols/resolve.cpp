#include "symbols/resolve.hpp"

#include "object/symbol_table.hpp"
#include "symbols/demangle.hpp"
#include "symbols/dwarf.hpp"
#include "symbols/mini_debug_info.hpp"
#include "unwind/table.hpp"

namespace sonde::symbols {
namespace {

using profile::SymbolSet;

object::SymbolTable load_symbols(const LibraryFiles& files) {
    object::SymbolTable table;
    if (files.debug) table.add(*files.debug);
    if (!files.binary) return table;
    table.add(*files.binary);
    table.add_stubs(*files.binary);
    if (auto mini = read_mini_debug_info(*files.binary)) table.add(*mini);
    return table;
}

/// A symbol without a size names only the function that it starts in, as unwind info bounds it.
bool reaches(const object::Symbol& symbol, ImageAddress address, unwind::Table& functions) {
    if (symbol.sized) return true;
    if (auto function = functions.function_at(address))
        return function->contains(symbol.range.start);
    return !functions.has_function_in({symbol.range.start, raw(address) - raw(symbol.range.start)});
}

}  // namespace

SymbolSet resolve(const LibraryFiles& files, std::span<const uint64_t> addresses, bool use_dwarf) {
    SymbolSet set;
    if (use_dwarf && files.has_usable_dwarf) {
        add_dwarf(files.richest(), files.supplement ? &*files.supplement : nullptr, addresses, set);
    }
    object::SymbolTable symbols = load_symbols(files);
    unwind::Table functions;
    for (const object::Elf* elf : files.all()) functions.add(*elf);

    HashMap<std::pair<const char*, size_t>, Index> demangled;
    for (uint64_t number : addresses) {
        ImageAddress address{number};
        SymbolSet::Entry& entry = set.entries[number];
        auto symbol = symbols.find(address);
        if (!symbol || !reaches(*symbol, address, functions)) {
            entry.range = functions.function_at(address).value_or(ImageRange{address, 0});
            continue;
        }
        entry.range = symbol->range;
        // The symbol names the outermost function even where DWARF could, so that a function reads
        // the same with and without debug info: malloc, not __GI___libc_malloc.
        std::string_view name =
            entry.levels.empty() ? symbol->name : without_clone_suffix(symbol->name);
        auto [known, added] = demangled.try_emplace({name.data(), name.size()});
        if (added) known->second = set.strings.intern(demangle(name));
        if (entry.levels.empty()) entry.levels.emplace_back();
        entry.levels.front().function = known->second;
    }
    return set;
}

}  // namespace sonde::symbols
