#pragma once

#include "object/elf/elf.hpp"

namespace sonde::object {

using journal::Identity;

Identity identity_of(const Elf& elf);
bool has_identity(const Elf& elf, const Identity& identity);

/// The id by which Breakpad, symbol servers and the Firefox Profiler know debug info: 16 bytes read
/// as a GUID, then the age. An ELF file's has the start of its build id, and the age 0.
std::string debug_id_of(Bytes guid, uint32_t age);

/// What follows the last slash or, in a path from Windows, the last backslash.
std::string_view file_name(std::string_view path);

/// Whether `path` is that of the library in which every thread of Windows starts.
bool is_ntdll(std::string_view path);

/// The name under which the kernel maps its own code into processes.
constexpr std::string_view kVdsoPath = "[vdso]";

/// Opens `path`, or the vDSO of this machine, if it still is the file that `identity` describes.
Result<Elf> open_identified(const std::string& path, const Identity& identity);

/// A copy of the vDSO of this process, which all 64-bit processes on this kernel share.
Result<Elf> open_vdso();

/// The running kernel's build id; empty if it does not say.
Buffer kernel_build_id();
/// Its LINUX_VERSION_CODE, which unlike a distribution's name for it has the number of the stable
/// release; 0 if it does not say.
uint32_t kernel_version();
/// Changes with every boot, as the kernel's addresses do.
std::string boot_id();

}  // namespace sonde::object
