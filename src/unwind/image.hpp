#pragma once

#include "object/object_file.hpp"
#include "unwind/rule.hpp"

namespace sonde::unwind {

/// All that one binary can tell about unwinding through its code, whatever the format of its
/// tables. An image reads the binary on demand and caches what it works out, so it belongs to one
/// thread.
class Image {
public:
    /// `file` must outlive the image, and `path` is where it was mapped from. Null for a PDB.
    static std::unique_ptr<Image> of(const object::ObjectFile& file, const std::string& path);

    Image(const Image&) = delete;
    Image& operator=(const Image&) = delete;
    virtual ~Image() = default;

    /// How to find the caller of the code at `address`. `interrupted` says that the address starts
    /// an instruction, and does not lie inside a call. The result is valid until the next call.
    virtual Recipe find(ImageAddress address, bool interrupted) = 0;
    /// The bounds of the function at `address`, which are known even in a stripped binary.
    virtual std::optional<ImageRange> function_at(ImageAddress address) = 0;
    /// Where a chain of frame pointers goes from `callee` to `next`, the address in the function
    /// between them, if the code leaves no doubt about it.
    virtual std::optional<ImageAddress> find_skipped_caller(ImageAddress /*callee*/,
                                                            ImageAddress /*next*/) const {
        return std::nullopt;
    }

protected:
    Image() = default;
};

}  // namespace sonde::unwind
