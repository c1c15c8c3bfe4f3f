#pragma once

#include <memory>

#include "base/hash_map.hpp"
#include "journal/events.hpp"
#include "object/identity.hpp"
#include "unwind/arch.hpp"
#include "unwind/image.hpp"

namespace sonde::tracking {

/// Code that one or more processes map.
class Module {
public:
    journal::ModuleEvent description;
    /// Open since the module was identified, so that deleting or replacing the file changes
    /// nothing. Null if the code has no file, or if the file could not be identified.
    object::ObjectPointer file;
    /// The last segment that declared it; 0 if no sample has touched it.
    uint64_t declared_in = 0;
    /// The CPU of code that has no file to tell it.
    journal::Cpu code_cpu = unwind::kNativeCpu;

    /// `file`, or null if that is not an ELF file.
    const object::Elf* elf() const { return file ? file->as<object::Elf>() : nullptr; }

    /// How to unwind from `address`, for a stack that is being sampled. The first call reads the
    /// unwind tables, and saves the names that the sample will need.
    unwind::Recipe find_recipe(ImageAddress address, bool interrupted);
    /// Whether a call may end just before `address`. Any address in JIT code may be returned to.
    bool may_return_to(ImageAddress address);
    /// The unwind tables of `file`, which must be set. The first call reads them.
    unwind::Image& load_image();
    /// Null until the tables have been read.
    const unwind::Image* image() const { return image_.get(); }
    /// A copy of the tables that name the functions, in case the file is overwritten in place.
    const std::optional<object::Elf>& name_tables() const { return name_tables_; }

private:
    std::unique_ptr<unwind::Image> image_;
    std::optional<object::Elf> name_tables_;
    HashMap<ImageAddress, bool> follows_call_;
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
    /// Set if the mapping is a whole image, as on Windows and macOS. For kPe, `inode` is the digest
    /// of its stamp. For kMachO, the mapping starts at the header, and `build_id` is the UUID.
    std::optional<object::Kind> image_kind;
    /// The memory is anonymous, and holds a copy of this part of the file.
    bool is_copy = false;

    bool is_image() const { return image_kind.has_value(); }
};

/// Files that a program maps only so that a profiler learns their names.
inline bool is_jitdump(std::string_view path) {
    return path.ends_with(".dump") && base_name(path).starts_with("jit-");
}
inline bool is_marker_file(std::string_view path) {
    return path.ends_with(".txt") && base_name(path).starts_with("marker-");
}
inline bool is_side_file(std::string_view path) { return is_jitdump(path) || is_marker_file(path); }

/// Linux adds a mark to the path of a file that has been deleted.
inline std::string_view without_deleted_mark(std::string_view path) {
    constexpr std::string_view kDeleted = " (deleted)";
    return path.ends_with(kDeleted) ? path.substr(0, path.size() - kDeleted.size()) : path;
}

/// Whether code at a Linux mapping's `path` was made by the process itself.
inline bool is_anonymous_code(std::string_view path) {
    if (path.starts_with('['))
        return path.starts_with("[anon") || path == "[heap]" || path == "[stack]";
    // The kernel backs huge pages and System V's shared memory with files of its own.
    if (path.starts_with("/anon_hugepage") || path.starts_with("/SYSV")) return true;
    // .NET maps its code twice, from a file in memory.
    return !path.starts_with('/') || path.starts_with("//") || path.starts_with("/dev/zero") ||
           path.starts_with("/memfd:doublemapper");
}

/// A binary that was held open from the time that it was mapped.
struct HeldFile {
    std::string path;
    object::Elf elf;
};

/// The binary that was mapped from `path`: a held file that is unchanged, or else the one at the
/// path.
Result<object::Elf> open_mapped_binary(const std::string& path, const journal::Identity& identity,
                                       std::span<const HeldFile> held);

}  // namespace sonde::tracking
