#pragma once

#include "os/files/file.hpp"

/// What it takes to have a command load one of the libraries.
namespace sonde::engines::preload {

/// The file of that name that was built or installed with this program.
Result<std::string> find_library(std::string_view name);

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

struct Preloading {
    /// For the command's environment.
    std::vector<std::string> variables;
    /// On Windows, the library that the launcher must load into the command.
    std::string library;
};
/// Fails, with the reason, if the program that `words` run would not load the library. A missing
/// program passes, since the attempt to run it gives a better message.
Result<Preloading> plan_preloading(std::span<const std::string> words, bool has_heap,
                                   const DropFolder& folder);

}  // namespace sonde::engines::preload
