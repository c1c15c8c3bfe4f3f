#pragma once

#include <sys/stat.h>

#include "os/files/file.hpp"

/// Finds where to write without trusting other users' links. The kernel's own guard,
/// fs.protected_symlinks, is often off, and covers only folders such as /tmp.
namespace sonde::posix {

/// A name in a folder that is held open, so that nobody can swap the way to it.
struct Place {
    Handle folder;
    std::string name;
    /// It stands for an open descriptor, as /dev/stdout and /proc/PID/fd/N do.
    bool is_descriptor = false;

    /// Of the name itself, even if that is a link. Sets errno if there is nothing.
    std::optional<struct stat> status() const;
};

enum class LastLink : uint8_t { kKeep, kFollow };

/// Follows the links of this user and of root. Another user's link is followed only from a folder
/// of theirs to another of theirs, as with /srv/app/current. Errors begin "cannot VERB PATH".
Result<Place> locate(const std::string& path, std::string_view verb,
                     LastLink last = LastLink::kKeep);

inline Nanoseconds nanoseconds(timespec time) {
    // Unsigned, because a file's times are whatever its owner chose.
    return static_cast<Nanoseconds>(static_cast<uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

}  // namespace sonde::posix
