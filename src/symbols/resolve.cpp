#include "symbols/resolve.hpp"

#include "names/tables.hpp"
#include "symbols/demangle.hpp"
#include "symbols/dwarf.hpp"
#include "symbols/mini_debug_info.hpp"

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

}  // namespace

SymbolSet resolve(const LibraryFiles& files, std::span<const uint64_t> addresses, bool use_dwarf) {
    SymbolSet set;
    if (use_dwarf && files.has_usable_dwarf) {
        add_dwarf(files.richest(), files.supplement ? &*files.supplement : nullptr, addresses, set);
    }

    unwind::Table functions;
    for (const object::Elf* elf : files.all()) functions.add(*elf);

    names::add_names(load_symbols(files), functions, addresses, demangle, set);
    return set;
}

}  // namespace sonde::symbols
