#pragma once

#include "object/elf/elf.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// Gives lines and inlined calls to the addresses in Go code that have none in `set` yet. They come
/// from the table of Go's runtime, which a stripped program still has.
void add_go_lines(const object::Elf& elf, std::span<const uint64_t> addresses,
                  profile::SymbolSet& set);

}  // namespace sonde::debuginfo
