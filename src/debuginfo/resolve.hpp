#pragma once

#include <functional>

#include "debuginfo/library_files.hpp"
#include "object/foreign.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// Where one library's names come from, whatever the kinds of its files.
struct SymbolSource {
    std::vector<std::shared_ptr<const object::Source>> files;
    std::vector<std::string> warnings;
    bool has_debug_info = false;
    /// About this build of Sonde, and so the same for all libraries.
    std::string shortcoming;
    /// Looks up sorted image addresses. It hands hostile input to other libraries, so run it in
    /// isolation.
    std::function<profile::SymbolSet(std::span<const uint64_t> addresses, bool use_debug_info)>
        resolve;
};

SymbolSource source_of(LibraryFiles files);
/// At least one must be given.
SymbolSource source_of(std::optional<object::ForeignFile> binary,
                       std::optional<object::ForeignFile> debug);
SymbolSource source_of_breakpad(const std::shared_ptr<object::Source>& file);

}  // namespace sonde::debuginfo
