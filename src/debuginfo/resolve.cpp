#include "debuginfo/resolve.hpp"

#include "debuginfo/callees.hpp"
#include "debuginfo/demangle.hpp"
#include "debuginfo/dwarf/lookup.hpp"
#include "debuginfo/readers/breakpad.hpp"
#include "debuginfo/readers/go_lines.hpp"
#include "debuginfo/readers/mini_debug_info.hpp"
#include "debuginfo/readers/pdb.hpp"
#include "os/files/paths.hpp"
#include "symbols/function_names.hpp"

namespace sonde::debuginfo {
namespace {

using object::ObjectFile;
using profile::SymbolSet;
using Addresses = std::span<const uint64_t>;

SymbolSet resolve_elf(const LibraryFiles& files, const std::string& folder, Addresses addresses,
                      bool use_dwarf) {
    SymbolSet set;
    symbols::FunctionNames names;
    if (files.debug) names.add(*files.debug);
    if (files.binary) {
        names.add(*files.binary);
        if (auto mini = read_mini_debug_info(*files.binary)) names.add(*mini);
    }
    if (use_dwarf && files.has_usable_dwarf) {
        dwarf::look_up({files.richest(), files.supplement ? &*files.supplement : nullptr,
                        files.package ? &*files.package : nullptr, folder},
                       addresses, set);
    }
    if (files.binary) add_go_lines(*files.binary, addresses, set);
    names.look_up(addresses, demangle, set);
    keep_callees_in_shared_code(names, set);
    return set;
}

SymbolSet resolve_pe_or_mach_o(const ObjectFile* binary, const ObjectFile* debug,
                               Addresses addresses, bool use_debug_info) {
    SymbolSet set;
    bool is_pdb = debug != nullptr && debug->kind() == object::Kind::kPdb;
    // A dSYM keeps the symbols that stripping took from the binary.
    const ObjectFile* with_tables = debug != nullptr && !is_pdb ? debug : binary;
    symbols::FunctionNames names;
    if (with_tables != nullptr) names.add(*with_tables);
    if (use_debug_info && is_pdb) {
        add_pdb(*debug, binary, names.symbols(), addresses, set);
    } else if (use_debug_info && debug != nullptr) {
        dwarf::look_up({*debug}, addresses, set);
    }
    names.look_up(addresses, demangle, set);
    keep_callees_in_shared_code(names, set);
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

SymbolSource source_of(const object::ObjectPointer& binary, const object::ObjectPointer& debug) {
    SymbolSource source{.has_debug_info = debug != nullptr};
    for (const object::ObjectPointer& file : {binary, debug}) {
        if (file) source.files.push_back(file->shared_source());
    }
    source.resolve = [binary, debug](Addresses addresses, bool use_debug_info) {
        return resolve_pe_or_mach_o(binary.get(), debug.get(), addresses, use_debug_info);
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
