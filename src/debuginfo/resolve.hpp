#pragma once

#include <functional>

#include "debuginfo/library_files.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// Where one library's names come from, whatever the kinds of its files.
struct SymbolSource {
    std::vector<std::shared_ptr<const object::Source>> files;
    std::vector<std::string> warnings;
    bool has_debug_info = false;
    /// Looks up sorted image addresses. It parses hostile input, so run it in isolation.
    std::function<profile::SymbolSet(std::span<const uint64_t> addresses, bool use_debug_info)>
        resolve;
};

SymbolSource source_of(LibraryFiles files);
/// For a PE or Mach-O binary. `debug` is its PDB, its dSYM or itself. Either may be null.
SymbolSource source_of(const object::ObjectPointer& binary, const object::ObjectPointer& debug);
SymbolSource source_of_breakpad(const std::shared_ptr<object::Source>& file);

}  // namespace sonde::debuginfo
