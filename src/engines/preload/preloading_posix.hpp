#pragma once

#include "engines/preload/preloading.hpp"

namespace sonde::engines::preload {

/// The program that `words` name or, for a script, its interpreter. Empty if there is none.
std::string binary_run_by(std::span<const std::string> words);
/// Whether the file is setuid or setgid to another user or group.
bool changes_identity(const std::string& path);

}  // namespace sonde::engines::preload
