#pragma once

#include <functional>

#include "os/files/file.hpp"

namespace sonde {

/// Whether the new content must be on the disk before it takes the old file's place.
enum class Durability : uint8_t { kSynced, kCache };

/// Tells one state of a file from the next. All is 0 where there is no regular file.
struct FileVersion {
    uint64_t inode = 0;
    uint64_t size = 0;
    Nanoseconds modified = 0;

    bool operator==(const FileVersion&) const = default;
};
FileVersion version_of(const std::string& path);

struct ReplaceOptions {
    Durability durability = Durability::kSynced;
    /// With kUsual, a file that this user owns passes its mode on.
    File::Access access = File::Access::kUsual;
    /// Under sudo, the file then belongs to the user who ran it, unless it takes the place of one
    /// that they could not have replaced.
    bool is_output = false;
    /// If given, any other file at the path is kept, and the error's code is EEXIST.
    std::optional<FileVersion> replaces_only;
};

/// Gives `path` the content that `write` produces, all of it or none: on any failure an existing
/// file stays as it was. A device, a pipe or a descriptor such as /dev/stdout is written in place.
/// Links are followed, but neither a link nor a pipe that another user has planted is used.
Result<> replace_file(const std::string& path, const ReplaceOptions& options,
                      const std::function<Result<>(Output&)>& write);
inline Result<> replace_file(const std::string& path, Durability durability,
                             const std::function<Result<>(Output&)>& write) {
    return replace_file(path, ReplaceOptions{durability}, write);
}

/// Fails if `replace_file` could not create or replace `path`. Changes nothing.
Result<> check_replaceable(const std::string& path);

/// A descriptor that this process has inherited, as from a shell's redirection.
struct Redirection {
    int descriptor = -1;
    bool is_writable = false;
    /// A path for `replace_file` that leads to the descriptor itself.
    std::string path;
};
/// The one that has the regular file `path` open for writing, or as standard input. Nothing if
/// `path` leads to a descriptor already, and on Windows, which replaces no such file.
std::optional<Redirection> redirection_of(const std::string& path);

}  // namespace sonde
