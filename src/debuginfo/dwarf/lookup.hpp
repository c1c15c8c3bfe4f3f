#pragma once

#include "object/object_file.hpp"
#include "profile/symbol_set.hpp"

/// Sonde's one reader of DWARF 2 to 5, for ELF, PE and Mach-O on every system.
namespace sonde::debuginfo::dwarf {

/// The files that together hold one binary's DWARF.
struct Inputs {
    const object::ObjectFile& main;
    /// The file of shared parts that dwz wrote, if any.
    const object::ObjectFile* supplement = nullptr;
    /// The .dwp file, if any.
    const object::ObjectFile* package = nullptr;
    /// Where `main` lies, which is the first place for .dwo files.
    std::string folder;
};

/// Adds to `set` the functions, inlined functions and lines of `addresses`, which are sorted image
/// addresses. It reads each unit once, and only those that it needs. Run it in an IsolatedJob.
/// An address in a direct call gets its callee's linkage name, for `keep_callees_in_shared_code`.
void look_up(const Inputs& inputs, std::span<const uint64_t> addresses, profile::SymbolSet& set);

}  // namespace sonde::debuginfo::dwarf
