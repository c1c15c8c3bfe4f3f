#pragma once

#include "object/foreign.hpp"

/// What is known of macOS's binaries beyond a ForeignFile. It reads alike on every host.
namespace sonde::object {

/// For a source whose offsets are the addresses of a process, which has the image at `header`.
std::optional<ForeignFile> parse_loaded_mach_o(const std::shared_ptr<Source>& memory,
                                               Address header);

/// The system's libraries have no files. All lie in one cache, which `memory` has at `cache`.
std::optional<ForeignFile> find_in_shared_cache(const std::shared_ptr<Source>& memory,
                                                Address cache, std::string_view debug_id);
/// The same in this process's own cache. Nothing on other systems.
std::optional<ForeignFile> open_system_library(std::string_view debug_id);
/// The part of the file at `path` that has the id, or else the system's library.
std::optional<ForeignFile> open_mach_o(const std::string& path, std::string_view debug_id);

/// What keeps others out of a program. The bits are those of <kern/cs_blobs.h>, as a signature and
/// as the kernel give them.
struct Protection {
    static constexpr uint32_t kAllowsDebuggers = 0x4;
    static constexpr uint32_t kRestricted = 0x800;
    static constexpr uint32_t kChecksLibraries = 0x2000;
    static constexpr uint32_t kHardened = 0x10000;
    static constexpr uint32_t kOfTheSystem = 0x4000000;

    uint32_t flags = 0;
    /// A property list in XML.
    std::string entitlements;

    static Protection of(const ForeignFile& program);
    /// Why dyld would not load a library from DYLD_INSERT_LIBRARIES, and the remedy.
    Result<> check_insertion(std::string_view path) const;
    /// Why task_for_pid has failed, and the remedy.
    std::string explain_refused_task(bool is_root) const;
};

}  // namespace sonde::object
