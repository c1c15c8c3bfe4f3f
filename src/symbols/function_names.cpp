#include "symbols/function_names.hpp"

#include "profile/namesakes.hpp"
#include "symbols/demangle.hpp"
#include "symbols/languages.hpp"
#include "symbols/namesakes.hpp"
#include "symbols/shared_code.hpp"
#include "unwind/x86_64/functions.hpp"

namespace sonde::symbols {

void FunctionNames::add(const object::ObjectFile& file) {
    file.add_symbols(symbols_);
    const auto* elf = file.as<object::Elf>();
    if (elf == nullptr) return;
    linker_folds_ = linker_folds_ || is_from_folding_linker(file);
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

std::string FunctionNames::shared_name(const object::Symbol& symbol, Demangler demangler) const {
    std::vector<std::string_view> others = functions_folded_into(symbol, symbols_, linker_folds_);
    if (others.empty()) return {};
    std::string own = demangler(without_clone_suffix(symbol.name));
    // The variants of one constructor or destructor read the same, and are the same function.
    StringTable names;
    bool has_rust_namesake = false;
    for (std::string_view other : others) {
        std::string name = demangler(other);
        if (name != own) names.intern(name);
        has_rust_namesake = has_rust_namesake || rust_hash(other) != rust_hash(symbol.name);
        if (names.size() > 2) break;
    }
    if (names.size() == 1)
        return has_rust_namesake ? profile::qualified(own, "same code as others") : "";
    return shortened(profile::qualified(
        own, format("same code as {}{}", names[1], names.size() > 2 ? " and others" : "")));
}

void FunctionNames::look_up(std::span<const uint64_t> addresses, Demangler demangler,
                            profile::SymbolSet& set) {
    // For each symbol that is found, the addresses in it.
    std::vector<object::Symbol> found;
    std::vector<std::vector<uint64_t>> covered;
    HashMap<uint64_t, Index> rows;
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
        auto [row, added] = rows.try_emplace(raw(symbol->range.start), next_index(found));
        if (added) found.push_back(*symbol);
        covered.resize(found.size());
        covered[row->second].push_back(number);
    }

    Namesakes namesakes(symbols_, found);
    for (size_t i = 0; i < found.size(); i++) {
        Index shared = set.strings.intern(shared_name(found[i], demangler));
        std::string qualifier = namesakes.qualifier(found[i]);
        // The symbol names the outermost function even where DWARF could, so that a function reads
        // the same with and without debug info: malloc, not __GI___libc_malloc.
        auto name_in = [&](const profile::SymbolSet::Entry& entry) {
            bool has_debug_info = !entry.levels.empty();
            std::string name =
                demangler(has_debug_info ? without_clone_suffix(found[i].name) : found[i].name);
            if (qualifier.empty()) return name;
            // Only debug info knows that the copies of a header's function are one.
            Index file = has_debug_info ? entry.levels[0].function_file : 0;
            bool is_static = file != 0 && rust_hash(found[i].name).empty();
            return profile::qualified(name,
                                      is_static ? object::file_name(set.strings[file]) : qualifier);
        };
        Index name = 0;
        for (uint64_t number : covered[i]) {
            profile::SymbolSet::Entry& entry = set.entries[number];
            if (shared != 0) {
                entry = {entry.range, {{shared}}};
            } else if (!entry.is_better_than_symbol || entry.levels[0].function == 0) {
                if (name == 0) name = set.strings.intern(name_in(entry));
                if (entry.levels.empty()) entry.levels.emplace_back();
                entry.levels[0].function = name;
            }
        }
    }
}

}  // namespace sonde::symbols
