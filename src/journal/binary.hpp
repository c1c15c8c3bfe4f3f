#pragma once

#include "base/units.hpp"

/// What a journal says of a binary, so that it can be found again.
namespace sonde::journal {

/// The values are stored in journals.
enum class Cpu : uint8_t { kUnknown = 0, kAmd64 = 1, kArm64 = 2, kI386 = 3 };

/// Tells one version of a binary from any other that takes its path later.
struct Identity {
    Buffer build_id;
    /// These stand in where there is no build id.
    uint64_t inode = 0;
    uint64_t size = 0;
    Nanoseconds modified = 0;
    /// A digest of the names in .symtab; 0 if stripped. GNU ld leaves them out of the build id, so
    /// renaming a function can give a new file with the old id. For a PE file without a debug id,
    /// it is its stamp.
    uint64_t names = 0;

    bool operator==(const Identity&) const = default;
};

}  // namespace sonde::journal
