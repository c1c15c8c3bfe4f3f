#pragma once

#include "object/elf.hpp"

namespace sonde::object {

/// Tells one version of a binary from any other that takes its path later.
struct Identity {
    Buffer build_id;
    /// These stand in where there is no build id.
    uint64_t inode = 0;
    uint64_t size = 0;
    Nanoseconds modified = 0;
    /// A digest of the names in .symtab; 0 if stripped. GNU ld leaves them out of the build id, so
    /// renaming a function can give a new file with the old id. For a PE file without a debug id,
    /// it is its stamp.
    uint64_t names = 0;

    static Identity of(const Elf& elf);
    bool matches(const Elf& elf) const;
    bool operator==(const Identity&) const = default;
};

/// The id by which Breakpad, symbol servers and the Firefox Profiler know debug info: 16 bytes read
/// as a GUID, then the age. An ELF file's has the start of its build id, and the age 0.
std::string debug_id_of(Bytes guid, uint32_t age);

/// What follows the last slash or, in a path from Windows, the last backslash.
std::string_view file_name(std::string_view path);

/// The name under which the kernel maps its own code into processes.
constexpr std::string_view kVdsoPath = "[vdso]";

/// Opens `path`, or the vDSO of this machine, if it still is the file that `identity` describes.
Result<Elf> open_identified(const std::string& path, const Identity& identity);

/// A copy of the vDSO of this process, which all 64-bit processes on this kernel share.
Result<Elf> open_vdso();

/// The running kernel's build id; empty if it does not say.
Buffer kernel_build_id();
/// Changes with every boot, as the kernel's addresses do.
std::string boot_id();

}  // namespace sonde::object
