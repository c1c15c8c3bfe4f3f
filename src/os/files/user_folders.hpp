#pragma once

#include "os/files/file.hpp"

/// Folders in which Sonde keeps things for one user between runs.
namespace sonde {

/// The folder `name` in $SONDE_CACHE_DIR, else in sonde under $XDG_CACHE_HOME, ~/.cache or
/// %LOCALAPPDATA%. Empty if nothing is to be cached.
std::string cache_folder(std::string_view name);
/// Creates `folder`, and returns it unless it is someone else's or open to others.
std::string private_folder(std::string folder);
/// Notes that a file in such a folder is used now. False if it is not this user's.
bool claim_entry(const File& file);

}  // namespace sonde
