#pragma once

#include "base/file.hpp"
#include "push/part.hpp"

namespace sonde::push {

/// The parts that wait for a server, each as a file in one folder. Any number of processes may add
/// to it, and one at a time sends.
class Spool {
public:
    /// Creates the folder, and fails if it cannot be written.
    static Result<Spool> open(const Options& options);

    /// Adds all parts of a profile or none, and returns their names. Equal parts have one name, so
    /// adding them again changes nothing. The error's code is ENOSPC if there is no room now.
    Result<std::vector<std::string>> add(std::span<const Part> parts) const;
    /// Puts `parts` in the place of one that waits, whether or not they fit.
    Result<> replace(const std::string& name, std::span<const Part> parts) const;
    /// Oldest first.
    std::vector<std::string> waiting() const;
    /// Whether a part that was added, and any that replaced it, are neither waiting nor set aside.
    bool was_accepted(const std::string& name) const;

    /// The right to send, while the file is open. The error's code is EAGAIN if another has it.
    Result<File> claim() const { return File::claim(path_of("lock")); }
    Result<Buffer> read(const std::string& name) const;
    void remove(const std::string& name) const { remove_file(path_of(name)); }
    /// Moves it to `refused_folder`, which has a limit of its own, where the oldest make room.
    Result<> set_aside(const std::string& name) const;

    const std::string& folder() const { return folder_; }
    std::string refused_folder() const { return path_of("refused"); }
    std::string path_of(std::string_view name) const { return join_path(folder_, name); }

private:
    Spool(std::string folder, uint64_t size) : folder_(std::move(folder)), size_(size) {}
    Result<std::vector<std::string>> write(std::span<const Part> parts,
                                           const std::string& replaced = {}) const;

    std::string folder_;
    uint64_t size_;
};

}  // namespace sonde::push
