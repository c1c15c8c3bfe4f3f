#pragma once

#include <deque>

#include "os/files/file.hpp"

/// A journal that lay in a command's working folder would change what `git clone URL .`, `tar` or
/// `ls` do there. So on Linux it is staged: written elsewhere, under a name derived from its final
/// path, which is where the user expects it. Other systems do not stage.
namespace sonde::record {

/// Whether a command that runs in the working folder might see a file at `final_path`.
bool needs_shelter(const std::string& home);

/// The places where one journal can be staged, the best first: /var/tmp and the user's cache, which
/// outlast all of Sonde's processes, then an unnamed file (O_TMPFILE) in the final folder, and last
/// the final path itself.
class Shelters {
public:
    Shelters() = default;
    explicit Shelters(const std::string& home);

    /// Creates a file that only this user can read, in the next place that takes one. The error's
    /// code is EEXIST if another recording has just taken the final path.
    Result<File> create_next();

private:
    /// Empty once all places have been tried.
    std::string home_;
    std::deque<std::string> paths_;
};

/// Opens this user's staged journal for `final_path`, if there is one.
Result<File> open_sheltered(const std::string& home);

/// Gives `file` the further name `path`, and returns it under that name. The error's code is EEXIST
/// if the name is taken, and EXDEV if it is on another mount.
Result<File> link_as(const File& file, const std::string& path);

}  // namespace sonde::record
