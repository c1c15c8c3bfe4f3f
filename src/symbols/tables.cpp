#include "symbols/tables.hpp"

#include "symbols/demangle.hpp"

namespace sonde::symbols {
namespace {

/// A symbol without a size names only the function that it starts in, as unwind info bounds it.
bool reaches(const object::Symbol& symbol, ImageAddress address, unwind::Table& functions) {
    if (symbol.sized) return true;
    if (auto function = functions.function_at(address))
        return function->contains(symbol.range.start);
    return !functions.has_function_in({symbol.range.start, raw(address) - raw(symbol.range.start)});
}

}  // namespace

void add_names(const object::SymbolTable& symbols, unwind::Table& functions,
               std::span<const uint64_t> addresses, std::string (*demangler)(std::string_view),
               profile::SymbolSet& set) {
    HashMap<std::pair<const char*, size_t>, Index> demangled;
    for (uint64_t number : addresses) {
        ImageAddress address{number};
        profile::SymbolSet::Entry& entry = set.entries[number];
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
        if (added) known->second = set.strings.intern(demangler(name));
        if (entry.levels.empty()) entry.levels.emplace_back();
        entry.levels.front().function = known->second;
    }
}

void add_names(const object::ForeignFile::Functions& functions, std::span<const uint64_t> addresses,
               std::string (*demangler)(std::string_view), profile::SymbolSet& set) {
    for (uint64_t address : addresses) {
        profile::SymbolSet::Entry& entry = set.entries[address];
        if (entry.range.start != ImageAddress{}) continue;
        auto function = function_at(functions, ImageAddress{address});
        entry.range = {ImageAddress{address}, 0};
        if (function == functions.end()) continue;
        entry.range = {function->first, function->second.size};
        if (function->second.name.empty()) continue;
        if (entry.levels.empty()) entry.levels.emplace_back();
        entry.levels.front().function = set.strings.intern(demangler(function->second.name));
    }
}

}  // namespace sonde::symbols
