#pragma once

#include "object/source.hpp"
#include "profile/symbol_set.hpp"

/// Breakpad's .sym files.
namespace sonde::debuginfo {

/// The id on its first line; empty if it is no such file.
std::string breakpad_id_of(const object::Source& source);

/// Looks up sorted addresses in one pass over the text.
profile::SymbolSet read_breakpad(Input& text, std::span<const uint64_t> addresses);

}  // namespace sonde::debuginfo
