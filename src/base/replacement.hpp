#pragma once

#include <functional>

#include "base/file.hpp"

namespace sonde {

/// Whether the new content must be on the disk before it takes the old file's place.
enum class Durability : uint8_t { kSynced, kCache };

/// Gives `path` the content that `write` produces, all of it or none: on any failure an existing
/// file stays as it was. Links are followed, and a device or a pipe is written in place.
Result<> replace_file(const std::string& path, Durability durability,
                      const std::function<Result<>(Output&)>& write);

/// Fails if `replace_file` could not create or replace `path`. Changes nothing.
Result<> check_replaceable(const std::string& path);

}  // namespace sonde
