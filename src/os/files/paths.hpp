#pragma once

#include <functional>

#include "os/files/file.hpp"

/// Paths on this machine. They are UTF-8 on Windows too, and may be of any length.
namespace sonde {

bool is_absolute(std::string_view path);
Result<std::string> working_folder();
/// Absolute, and with every link resolved. Empty if there is no such file.
std::string resolved_path(const std::string& path);
std::string resolved_path(const File& file);

bool is_folder(const std::string& path);
bool is_link(const std::string& path);
bool is_same_file(const std::string& first, const std::string& second);

/// Where shells leave that to programs: the files that * and ? in the last part of `pattern` stand
/// for, sorted. Otherwise, or if there is none, `pattern` itself.
std::vector<std::string> expand_wildcards(const std::string& pattern);

// These do nothing if they cannot.
void make_folder(const std::string& path);
/// With those above it.
void make_folders(const std::string& path);

/// Shows `visit` the path of each of the first `most` entries below `folder`. It enters those that
/// are folders and no links, unless `visit` returns false.
void walk_folder(const std::string& folder, size_t most,
                 const std::function<bool(const std::string&)>& visit);

}  // namespace sonde
