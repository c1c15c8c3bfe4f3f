#pragma once

#include "object/elf.hpp"
#include "profile/symbol_set.hpp"

namespace sonde::debuginfo {

/// Adds to `set` the functions, inlined functions and lines that DWARF gives for `addresses`, which
/// are sorted image addresses. It visits each compilation unit once, and only those that it needs.
/// `supplement` is the dwz file, if `debug` has one, and `folder` is where `debug` lies. It runs
/// libdw on mapped files, and is for an IsolatedJob.
void add_dwarf(const object::Elf& debug, const object::Elf* supplement, const std::string& folder,
               std::span<const uint64_t> addresses, profile::SymbolSet& set);

}  // namespace sonde::debuginfo
