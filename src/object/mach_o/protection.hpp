#pragma once

#include "object/mach_o/mach_o.hpp"

namespace sonde::object {

/// What keeps debuggers and inserted libraries out of a program. The bits are those of
/// <kern/cs_blobs.h>, which both a code signature and the kernel use.
struct Protection {
    static constexpr uint32_t kAllowsDebuggers = 0x4;
    static constexpr uint32_t kRestricted = 0x800;
    static constexpr uint32_t kChecksLibraries = 0x2000;
    static constexpr uint32_t kHardened = 0x10000;
    static constexpr uint32_t kOfTheSystem = 0x4000000;

    uint32_t flags = 0;
    /// A property list in XML.
    std::string entitlements;

    static Protection of(const MachO& program);
    /// From the code signature that `source` has at `signature`.
    static Protection of_signature(const Source& source, Extent signature);
    /// Why dyld would not load a library from DYLD_INSERT_LIBRARIES, and the remedy.
    Result<> check_insertion(std::string_view path) const;
    /// Why task_for_pid has failed, and the remedy.
    std::string explain_refused_task(bool is_root) const;
};

}  // namespace sonde::object
