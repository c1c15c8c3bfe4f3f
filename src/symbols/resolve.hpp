#pragma once

#include "profile/symbol_set.hpp"
#include "symbols/library_files.hpp"

namespace sonde::symbols {

/// Looks up sorted image addresses in one library's files. It hands hostile input to libdw and to
/// demanglers, so run it in isolation.
profile::SymbolSet resolve(const LibraryFiles& files, std::span<const uint64_t> addresses,
                           bool use_dwarf);

}  // namespace sonde::symbols
