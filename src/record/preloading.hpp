#pragma once

#include "base/file.hpp"

/// What it takes to have a command load one of the libraries.
namespace sonde::record {

/// The file of that name that was built or installed with this program.
Result<std::string> find_library(std::string_view name);

/// Fails, with the reason, if the loader would not preload anything into the program that `words`
/// run. A program that is missing passes, since running it says so better.
Result<> check_preloadable(std::span<const std::string> words);

/// A folder that the command's processes can write their journals to, even after they change their
/// user, and that nobody else can find. It is removed with all in it when this is destroyed.
class DropFolder {
public:
    static Result<DropFolder> create();
    DropFolder(DropFolder&& other) noexcept
        : root_(std::exchange(other.root_, {})), path_(std::move(other.path_)) {}
    DropFolder& operator=(DropFolder&&) = delete;
    ~DropFolder();

    const std::string& path() const { return path_; }
    /// A path to `library` without the spaces and colons that LD_PRELOAD cannot express.
    Result<std::string> plain_path_to(const std::string& library) const;

private:
    DropFolder() = default;
    std::string root_;
    std::string path_;
};

}  // namespace sonde::record
