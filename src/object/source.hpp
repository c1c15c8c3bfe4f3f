#pragma once

#include <functional>
#include <memory>

#include "os/files/file.hpp"

namespace sonde::object {

/// Of a symbol, in any format.
constexpr size_t kMaxNameSize = 64 * kKiB;

/// The bytes of a binary, in a file or in memory. Reads copy, so a file that shrinks gives an
/// error and never a SIGBUS.
class Source {
public:
    static Result<std::shared_ptr<Source>> open(const std::string& path);
    static Result<std::shared_ptr<Source>> of(File file);
    static std::shared_ptr<Source> in_memory(Buffer bytes);
    /// Its offsets are addresses, and it has no end. `copy` fills the whole buffer, or fails.
    using Copy = std::function<bool(Address start, std::span<uint8_t> buffer)>;
    static std::shared_ptr<Source> of_process(Copy copy);
    /// Parts of a file that had this status.
    static std::shared_ptr<Source> of_copy(Copy copy, const FileStatus& status);

    /// The most that one read, and so one section, may hold.
    static constexpr uint64_t kMaxRead = 2 * kGiB;
    Result<Buffer> read(FileOffset offset, uint64_t size) const;
    /// As many of those bytes as the source has; none if reading fails.
    Buffer read_some(uint64_t offset, uint64_t size) const;

    /// The file as a list, which is empty for memory.
    std::vector<const File*> files() const {
        return file() != nullptr ? std::vector{file()} : std::vector<const File*>();
    }
    /// As it was when opened. Only `size` is set for memory.
    const FileStatus& status() const { return status_; }
    /// False once the file has been written to since it was opened.
    bool is_unchanged() const;
    /// Null for memory.
    const File* file() const { return file_.descriptor() >= 0 ? &file_ : nullptr; }

private:
    File file_;
    Buffer memory_;
    Copy copy_;
    FileStatus status_;
};

}  // namespace sonde::object
