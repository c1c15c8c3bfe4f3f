#pragma once

#include "os/files/file.hpp"

/// Tells Sonde's files from those of others in a folder that others can write, and says whom they
/// belong to. Nothing here follows a link that another user has planted, and neither do
/// File::create, File::claim, rename_file, remove_file, make_folder and replace_file.
namespace sonde {

struct User {
    uint32_t id = 0;
    uint32_t group = 0;
};

/// If root runs this process through sudo, outputs belong to the user who ran it from now on.
/// It reads the environment, so call it before there are threads.
void notice_sudo();
/// That user, while this process is root.
std::optional<User> sudo_user();
/// Only for a file that this process has just created. Does nothing without such a user.
void give_to_sudo_user(const File& file);
/// As `File::create`, for a file that only `output_owner` can read.
Result<File> create_private_output(const std::string& path);
/// The user whom outputs belong to. 0 on Windows.
uint32_t output_owner();

/// Fails if a planted link is on the way to `path`, which need not exist.
Result<> check_links(const std::string& path);
/// Opens a regular file for reading. It never blocks, and `path` itself may not be a link.
Result<File> open_regular(const std::string& path);
/// Whether `file` is still what its path names.
bool has_its_name(const File& file);
/// Deletes it, unless its name is another file's by now.
void remove_own_file(const File& file);
/// Has `File::lock_holder` see a holder, in this process too, until `file` and all its copies are
/// closed. Unlike `File::lock`, it lasts when this process closes another handle of the file.
void mark_in_use(File& file);

/// Creates a folder that only `output_owner` can enter, unless there is one. Returns the owner of
/// the folder that is there, and fails if it is a link.
Result<uint32_t> make_output_folder(const std::string& path);
/// Fails if there is no such folder, or if a planted link is on the way to it.
Result<uint32_t> folder_owner(const std::string& path);

}  // namespace sonde
