#pragma once

#include <memory>

#include "journal/events.hpp"
#include "object/name_tables.hpp"
#include "unwind/arch.hpp"
#include "unwind/image.hpp"
#include "unwind/mach_o_image.hpp"
#include "unwind/x86_64/pe_image.hpp"

namespace sonde::tracking {

/// Code that one or more processes map.
struct Module {
    journal::ModuleEvent description;
    /// Open since the module was identified, so that deleting or replacing the file changes
    /// nothing.
    std::optional<object::Elf> elf;
    /// Made when a stack first passes through the module.
    std::unique_ptr<unwind::Image> image;
    /// The last segment that declared it; 0 if no sample has touched it.
    uint64_t declared_in = 0;
    /// In place of `elf` and `image`.
    std::optional<object::ForeignFile> foreign;
    std::unique_ptr<unwind::PeImage> pe_image;
    std::unique_ptr<unwind::MachOImage> mach_o_image;
    /// Of code that has no file to tell it.
    journal::Cpu code_cpu = unwind::kNativeCpu;

    /// What names its functions, in case the file is overwritten in place.
    std::optional<object::Elf> name_tables;

    /// As `load_image`, for a module that a stack passes through, and whose names will be needed.
    unwind::Image& load_sampled_image() {
        // Package managers replace files, and never overwrite them.
        const std::string& path = description.path;
        bool is_packaged = path.starts_with("/lib") ||
                           (path.starts_with("/usr/") && !path.starts_with("/usr/local/"));
        if (!image && !is_packaged && elf->source().file() != nullptr)
            name_tables = object::copy_name_tables(*elf);
        return load_image();
    }

    /// Needs `elf`.
    unwind::Image& load_image() {
        if (!image) {
            image = std::make_unique<unwind::Image>(
                *elf, description.path,
                object::DebugFiles({std::string(object::kSystemDebugRoot)}));
        }
        return *image;
    }
};

/// An executable mapping, as the system reports it.
struct MappedFile {
    uint32_t pid = 0;
    Address start = 0;
    uint64_t size = 0;
    FileOffset offset{};
    std::string path;
    /// One of these two identifies a file.
    Buffer build_id;
    uint64_t inode = 0;
    /// When it was mapped, as time since 1970.
    Nanoseconds wall_time = 0;
    /// 0 unless they came with the inode.
    uint32_t device_major = 0;
    uint32_t device_minor = 0;
    uint64_t inode_generation = 0;
    /// It is a whole PE image, and `inode` is the digest of its stamp.
    bool is_pe = false;
    /// It is the code of a Mach-O image from its header on, and `build_id` is its UUID.
    bool is_mach_o = false;

    bool is_image() const { return is_pe || is_mach_o; }
};

/// Files that a program maps only so that a profiler learns their names.
inline bool is_jitdump(std::string_view path) {
    return path.ends_with(".dump") && base_name(path).starts_with("jit-");
}
inline bool is_marker_file(std::string_view path) {
    return path.ends_with(".txt") && base_name(path).starts_with("marker-");
}
inline bool is_side_file(std::string_view path) { return is_jitdump(path) || is_marker_file(path); }

inline bool is_ntdll(std::string_view path) {
    return to_upper(object::file_name(path)) == "NTDLL.DLL";
}

/// Whether code at a Linux mapping's `path` was made by the process itself.
inline bool is_anonymous_code(std::string_view path) {
    if (path.starts_with('['))
        return path.starts_with("[anon") || path == "[heap]" || path == "[stack]";
    // .NET maps its code twice, from a file in memory.
    return !path.starts_with('/') || path.starts_with("//") || path.starts_with("/dev/zero") ||
           path.starts_with("/memfd:doublemapper");
}

/// A binary that was held open from the time that it was mapped.
struct HeldFile {
    std::string path;
    object::Elf elf;
};

}  // namespace sonde::tracking
