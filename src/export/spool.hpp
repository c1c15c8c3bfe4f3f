#pragma once

#include "export/awaited.hpp"
#include "export/part.hpp"

namespace sonde::exporter {

/// The parts that wait for a server, each as a file in one folder that only this user can enter.
/// Any number of processes may add to it, and one at a time sends.
class Spool {
public:
    /// Creates the folder, and removes what crashes have left in it. Fails if it cannot be written,
    /// or is another user's.
    static Result<Spool> open(const Options& options);

    struct Adding {
        /// The caller will ask `awaited` about the parts.
        bool awaits = false;
        /// The parts exist nowhere else, so they may fill the spool to twice its size.
        bool is_last_chance = false;
    };
    /// Adds all parts of a profile or none, and returns their names. Equal parts have one name, so
    /// adding them again changes nothing. The error's code is ENOSPC if they do not fit now.
    Result<std::vector<std::string>> add(std::span<const Part> parts, Adding how) const;
    /// Puts `parts` in the place of one that waits, whether or not they fit.
    Result<> replace(const std::string& name, std::span<const Part> parts) const;
    /// Oldest first.
    std::vector<std::string> waiting() const;
    const Awaited& awaited() const { return awaited_; }

    /// Takes the sender's lock, which is held while the file is open. The error's code is EAGAIN if
    /// another has it.
    Result<File> claim() const { return File::claim(path_of("lock")); }
    /// The error's code is EPERM if this user did not write it.
    Result<Buffer> read(const std::string& name) const;
    void remove(const std::string& name) const { remove_file(path_of(name)); }
    /// Removes a part that a server has accepted.
    void accept(const std::string& name) const;
    /// Moves a part to `refused_folder`, which has a limit of its own. Returns how many of the
    /// oldest there were deleted for that.
    Result<size_t> set_aside(const std::string& name) const;

    const std::string& folder() const { return folder_; }
    std::string refused_folder() const { return path_of("refused"); }
    std::string path_of(std::string_view name) const { return join_path(folder_, name); }

private:
    Spool(std::string folder, uint64_t size)
        : folder_(std::move(folder)), size_(size), awaited_(path_of("awaited")) {}
    /// Calls `before_visible` with their names once all are written, before a sender can see any.
    Result<std::vector<std::string>> write(
        std::span<const Part> parts, const std::string& replaced,
        const std::function<Result<>(std::span<const std::string>)>& before_visible) const;
    void remove_leftovers() const;

    std::string folder_;
    uint64_t size_;
    Awaited awaited_;
};

}  // namespace sonde::exporter
