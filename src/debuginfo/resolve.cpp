#include "debuginfo/resolve.hpp"

#include "debuginfo/demangle.hpp"
#include "debuginfo/readers/breakpad.hpp"
#include "debuginfo/readers/dwarf.hpp"
#include "debuginfo/readers/llvm.hpp"
#include "debuginfo/readers/mini_debug_info.hpp"
#include "debuginfo/readers/pdb.hpp"
#include "os/files/paths.hpp"
#include "symbols/tables.hpp"

namespace sonde::debuginfo {
namespace {

using object::ForeignFile;
using profile::SymbolSet;
using Addresses = std::span<const uint64_t>;

object::SymbolTable load_symbols(const LibraryFiles& files) {
    object::SymbolTable table;
    if (files.debug) table.add(*files.debug);
    if (!files.binary) return table;
    table.add(*files.binary);
    table.add_stubs(*files.binary);
    if (auto mini = read_mini_debug_info(*files.binary)) table.add(*mini);
    return table;
}

SymbolSet resolve_elf(const LibraryFiles& files, const std::string& folder, Addresses addresses,
                      bool use_dwarf) {
    SymbolSet set;
    const object::Elf& richest = files.richest();
    if (use_dwarf && files.has_usable_dwarf && files.package) {
        add_dwarf_by_llvm({richest.source(),
                           {},
                           richest.source().status().size,
                           richest.image_base(),
                           &files.package->source()},
                          addresses, set);
    }
    if (use_dwarf && files.has_usable_dwarf && set.entries.empty())
        add_dwarf(richest, files.supplement ? &*files.supplement : nullptr, folder, addresses, set);

    unwind::Table functions;
    for (const object::Elf* elf : files.all()) functions.add(*elf);
    symbols::add_names(load_symbols(files), functions, addresses, demangle, set);
    return set;
}

SymbolSet resolve_foreign(const ForeignFile* binary, const ForeignFile* debug, Addresses addresses,
                          bool use_debug_info) {
    SymbolSet set;
    bool is_pdb = debug != nullptr && debug->kind == ForeignFile::Kind::kPdb;
    // A dSYM keeps the symbols that stripping took from the binary.
    const ForeignFile* with_tables = debug != nullptr && !is_pdb ? debug : binary;
    ForeignFile::Functions functions;
    if (with_tables != nullptr) functions = with_tables->read_functions();
    if (use_debug_info && is_pdb) {
        add_pdb(*debug, binary, functions, addresses, set);
    } else if (use_debug_info && debug != nullptr) {
        add_dwarf_by_llvm({*debug->source, debug->start, debug->size, debug->image_base}, addresses,
                          set);
    }
    symbols::add_names(functions, addresses, demangle, set);
    return set;
}

}  // namespace

SymbolSource source_of(LibraryFiles files) {
    SymbolSource source{{}, files.warnings, files.has_usable_dwarf};
    for (const object::Elf* elf : files.all()) source.files.push_back(elf->shared_source());
    const File* richest = files.richest().source().file();
    std::string folder(richest != nullptr ? folder_name(resolved_path(*richest)) : "");
    source.resolve = [files = std::move(files), folder](Addresses addresses, bool use_dwarf) {
        return resolve_elf(files, folder, addresses, use_dwarf);
    };
    return source;
}

SymbolSource source_of(std::optional<ForeignFile> binary, std::optional<ForeignFile> debug) {
    SymbolSource source{.has_debug_info = debug.has_value()};
#ifndef SONDE_WITH_LLVM
    if (debug && debug->kind != ForeignFile::Kind::kPdb) {
        source = {
            .shortcoming =
                "no lines for libraries with DWARF, which needs a Sonde that is built with LLVM"};
        binary = std::exchange(debug, std::nullopt);
    }
#endif
    for (const auto* file : {&binary, &debug}) {
        if (*file) source.files.push_back((*file)->source);
    }
    source.resolve = [binary = std::move(binary), debug = std::move(debug)](Addresses addresses,
                                                                            bool use_debug_info) {
        return resolve_foreign(binary ? &*binary : nullptr, debug ? &*debug : nullptr, addresses,
                               use_debug_info);
    };
    return source;
}

SymbolSource source_of_breakpad(const std::shared_ptr<object::Source>& file) {
    return {.files = {file}, .resolve = [file](Addresses addresses, bool /*use_debug_info*/) {
                FileRange text(*file->file(), 0, file->status().size);
                return read_breakpad(text, addresses);
            }};
}

}  // namespace sonde::debuginfo
