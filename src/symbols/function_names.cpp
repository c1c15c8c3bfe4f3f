#include "symbols/function_names.hpp"

#include "symbols/demangle.hpp"
#include "unwind/x86_64/functions.hpp"

namespace sonde::symbols {

void FunctionNames::add(const object::ObjectFile& file) {
    file.add_symbols(symbols_);
    const auto* elf = file.as<object::Elf>();
    if (elf == nullptr) return;
    unwind::x86_64::add_functions_in_code(*elf, symbols_);
    unwind_tables_.add(*elf);
    for (std::string_view name : {".eh_frame", ".debug_frame"}) {
        if (const object::Section* section = elf->section(name))
            unwind_tables_size_ += section->range.size;
    }
}

/// A symbol without a size names only the function that it starts in, as unwind info bounds it.
bool FunctionNames::reaches(const object::Symbol& symbol, ImageAddress address) {
    if (symbol.sized) return true;
    if (auto function = unwind_tables_.function_at(address))
        return function->contains(symbol.range.start);
    return !unwind_tables_.has_function_in(
        {symbol.range.start, raw(address) - raw(symbol.range.start)});
}

void FunctionNames::look_up(std::span<const uint64_t> addresses, Demangler demangler,
                            profile::SymbolSet& set) {
    HashMap<std::pair<const char*, size_t>, Index> demangled;
    for (uint64_t number : addresses) {
        ImageAddress address{number};
        profile::SymbolSet::Entry& entry = set.entries[number];
        if (entry.range.start != ImageAddress{}) continue;
        auto symbol = symbols_.find(address);
        if (!symbol || !reaches(*symbol, address)) {
            entry.range = unwind_tables_.function_at(address).value_or(ImageRange{address, 0});
            continue;
        }
        entry.range = symbol->range;
        if (symbol->name.empty()) continue;
        // The symbol names the outermost function even where DWARF could, so that a function reads
        // the same with and without debug info: malloc, not __GI___libc_malloc.
        std::string_view name =
            entry.levels.empty() ? symbol->name : without_clone_suffix(symbol->name);
        auto [known, added] = demangled.try_emplace({name.data(), name.size()});
        if (added) known->second = set.strings.intern(demangler(name));
        if (entry.levels.empty()) entry.levels.emplace_back();
        entry.levels.front().function = known->second;
    }
}

}  // namespace sonde::symbols
