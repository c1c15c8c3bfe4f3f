#pragma once

#include <filesystem>

#include "base/text.hpp"

/// Paths in debug info follow the rules of the system that compiled it, which may not be this one.
namespace sonde::debuginfo::dwarf {

inline bool is_rooted(std::string_view path) {
    return path.starts_with('/') || path.starts_with('\\') || (path.size() > 1 && path[1] == ':');
}

inline std::string join_source_path(const std::string& folder, const std::string& name) {
    return is_rooted(name) || folder.empty() ? name : folder + "/" + name;
}

/// Without "." and "..", so that a file has one name.
inline std::string normal_source_path(const std::string& path) {
#ifdef _WIN32
    // There, std::filesystem throws for bytes that are not UTF-8.
    return std::filesystem::path(valid_utf8(path)).lexically_normal().generic_string();
#else
    return std::filesystem::path(path).lexically_normal().string();
#endif
}

}  // namespace sonde::debuginfo::dwarf
