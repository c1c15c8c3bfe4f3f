#pragma once

#include "os/files/file.hpp"

/// A spool may lie in a folder that others can write. They must neither read its profiles, nor add
/// any that would go out with this user's credentials.
namespace sonde::exporter {

/// Creates a folder that only this user can enter, or closes one of this user's to others. Fails
/// if it is a link or another user's.
Result<> make_spool_folder(const std::string& path);

/// The content of a regular file. The error's code is EPERM if this user did not write it.
Result<Buffer> read_spool_file(const std::string& path);
/// Writes a file that only this user can read, even if the folder has been swapped for another.
Result<> write_spool_file(const std::string& path, Bytes content);

/// Whether this user owns the file. Windows leaves that to the folder's permissions.
bool is_own_file(const File& file);

}  // namespace sonde::exporter
