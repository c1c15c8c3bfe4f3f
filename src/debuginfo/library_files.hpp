#pragma once

#include "object/elf/debug_files.hpp"
#include "profile/profile.hpp"
#include "tracking/module.hpp"

namespace sonde::debuginfo {

/// The files that a library's names can come from, each checked by its id.
struct LibraryFiles {
    std::optional<object::Elf> binary;
    std::optional<object::Elf> debug;
    /// The dwz file of whichever of those has the DWARF.
    std::optional<object::Elf> supplement;
    /// The .dwp file, where the DWARF is split.
    std::optional<object::Elf> package;
    /// False if there is none, or if it names a dwz file that is missing.
    bool has_usable_dwarf = false;
    std::vector<std::string> warnings;

    /// Fails if neither the binary nor a debug file is left.
    static Result<LibraryFiles> find(const profile::Library& library,
                                     std::span<const tracking::HeldFile> held,
                                     const object::DebugFiles& debug_files);

    /// The debug file if there is one, else the binary.
    const object::Elf& richest() const { return debug ? *debug : *binary; }
    std::vector<const object::Elf*> all() const;
};

}  // namespace sonde::debuginfo
