#pragma once

#include <string>
#include <utility>

#include "base/stream.hpp"

namespace sonde {

/// Owns one file descriptor, or one of Windows' handles.
class Handle {
public:
    Handle() = default;
    explicit Handle(int descriptor) : descriptor_(descriptor) {}
    Handle(Handle&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    Handle& operator=(Handle&& other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        return *this;
    }
    ~Handle();

    int get() const { return descriptor_; }
    explicit operator bool() const { return descriptor_ >= 0; }

private:
    int descriptor_ = -1;
};

/// What the file system knows about one version of a file.
struct FileStatus {
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    Nanoseconds modified = 0;
    /// Moves with every write, rename or unlink, and cannot be set back.
    Nanoseconds changed = 0;
    uint32_t owner = 0;
    uint32_t group = 0;
    bool deleted = false;
};

/// An open file. Every error names its path.
class File final : public Input, public Output {
public:
    File() = default;
    File(Handle handle, std::string path) : handle_(std::move(handle)), path_(std::move(path)) {}

    /// Opens what the user named for reading. It may be a pipe.
    static Result<File> open(const std::string& path);
    /// Opens what a target or a profile named: never blocks, and takes only a regular file of at
    /// most kMaxUntrustedSize.
    static Result<File> open_untrusted(const std::string& path);
    static constexpr uint64_t kMaxUntrustedSize = 64 * kGiB;

    enum class Access : uint8_t { kOwnerOnly, kUsual };
    /// Creates a file to append to and read back. The error's code is EEXIST if there is one.
    static Result<File> create(const std::string& path, Access access);
    /// Opens or creates a file that only one process can hold at a time, until it closes the file
    /// or ends. The error's code is EAGAIN while another does.
    static Result<File> claim(const std::string& path);
    /// As `create`, with no name on any disk.
    static Result<File> in_memory(const std::string& name);
    /// As `create`, in the folder for large temporary files. It is gone once it is closed.
    static Result<File> temporary();
    static Result<File> standard_input();
    static Result<File> standard_output();
    static Result<File> standard_error();

    Result<size_t> read(std::span<uint8_t> into) override;
    /// Fills all of `into`. Unlike a mapping, it cannot fault if the file shrinks.
    Result<> read_at(FileOffset offset, std::span<uint8_t> into) const;
    Result<> write(Bytes bytes) override;
    Result<> truncate(uint64_t size);
    Result<> sync();
    Result<FileStatus> status() const;
    /// Shows other processes that this one lives and has the file open.
    void lock();
    /// The pid of whoever else has called `lock`; 0 if it is out of sight.
    std::optional<uint32_t> lock_holder() const;

    const std::string& path() const { return path_; }
    int descriptor() const { return handle_.get(); }

private:
    Handle handle_;
    std::string path_;
    /// On Windows, where every read and write moves a file's own position: where `read` goes on.
    std::optional<uint64_t> position_;
};

/// Windows sends a user's credentials to any server that a path names. So `open_untrusted` goes
/// only to shares that hold a path which was given to this. Elsewhere all places are trusted.
void trust_place(const std::string& path);
bool is_trusted_place(const std::string& path);

/// Returns once `descriptor` is readable or signalled, or `timeout` has passed. It may be -1.
void wait_until_ready(int descriptor, Nanoseconds timeout);

/// Reads a stretch of a file without moving its position, so that others may use it meanwhile.
class FileRange final : public Input {
public:
    FileRange(const File& file, uint64_t start, uint64_t end)
        : file_(file), next_(start), end_(end) {}
    Result<size_t> read(std::span<uint8_t> into) override;

private:
    const File& file_;
    uint64_t next_;
    uint64_t end_;
};

/// The whole of a file that the system provides, such as one in /proc.
Result<std::string> read_system_file(const std::string& path);

/// Nothing if there is no such file. It does not follow links.
std::optional<uint64_t> file_size(const std::string& path);
/// The names in a folder, in any order.
Result<std::vector<std::string>> list_folder(const std::string& path);
Result<> rename_file(const std::string& from, const std::string& to);
/// Does nothing if it cannot.
void remove_file(const std::string& path);

/// A pipe's reading and writing ends. Neither survives exec. Not on Windows.
Result<std::pair<File, File>> make_pipe();

}  // namespace sonde
