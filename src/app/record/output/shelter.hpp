#pragma once

#include <deque>

#include "os/files/file.hpp"

/// A journal that lay in a command's working folder would change what `git clone URL .`, `tar` or
/// `ls` do there. So on Linux it is sheltered: it lies elsewhere, under a name that follows from
/// its home, which is the path at which the user expects it. Other systems have no shelters.
namespace sonde::record {

/// Whether a command that runs in the working folder might meet a file at `home`.
bool needs_shelter(const std::string& home);

/// The places where one journal can lie, the best first: /var/tmp and the user's cache, which
/// outlast all of Sonde's processes, then the home's own folder, as a file without a name, and
/// last the home itself.
class Shelters {
public:
    Shelters() = default;
    explicit Shelters(const std::string& home);

    /// Creates a file that only this user can read, in the next place that takes one. The error's
    /// code is EEXIST if another recording has just taken the home.
    Result<File> create_next();

private:
    /// Empty once all places have been tried.
    std::string home_;
    std::deque<std::string> paths_;
};

/// This user's journal for `home`, if one is sheltered.
Result<File> open_sheltered(const std::string& home);

/// Gives `file` the further name `path`, and returns it under that name. The error's code is EEXIST
/// if the name is taken, and EXDEV if it is on another mount.
Result<File> link_as(const File& file, const std::string& path);

}  // namespace sonde::record
