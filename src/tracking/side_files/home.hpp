#pragma once

#include "os/files/file.hpp"

namespace sonde::side_files {

/// A folder as one process sees it, in which only that process's own files are opened. It stays
/// usable after the process has exited.
class Home {
public:
    /// `folder` is absolute. No link in it is followed, so it cannot lead out of the process's
    /// root.
    static Result<Home> open(uint32_t pid, std::string_view folder);

    /// The name under which the process knows itself.
    uint32_t inner_pid() const { return inner_pid_; }

    /// Only a regular file that belongs to the process's user. The error's code is ENOENT also for
    /// one that has not been written to since the process started.
    Result<File> open_file(const std::string& name) const;
    /// Does nothing if the name is another file's by now.
    void remove(const std::string& name, const File& file) const;

private:
    uint32_t pid_ = 0;
    uint32_t inner_pid_ = 0;
    uint32_t user_ = 0;
    /// Since the boot, and since 1970.
    Nanoseconds born_ = 0;
    Nanoseconds born_at_ = 0;
    std::string path_;
    Handle folder_;
};

}  // namespace sonde::side_files
