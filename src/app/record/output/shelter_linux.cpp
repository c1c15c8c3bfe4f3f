#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "app/record/output/shelter.hpp"
#include "base/checksum.hpp"
#include "os/files/own_files.hpp"
#include "os/files/paths.hpp"
#include "os/files/place_posix.hpp"
#include "os/files/user_folders.hpp"

namespace sonde::record {
namespace {

constexpr const char* kSharedShelter = "/var/tmp";

std::string own_shelter() { return cache_folder("journals"); }

/// `folder` with links resolved. If it does not exist yet, the nearest folder above it that does.
std::string existing_part(std::string folder) {
    while (!is_folder(folder) && folder != folder_name(folder))
        folder = std::string(folder_name(folder));
    return resolved_path(folder);
}

/// A command that runs in "/" is not taken to look at all that lies below.
bool is_in_working_folder(const std::string& folder) {
    std::string working = resolved_path(".");
    std::string resolved = existing_part(folder);
    return !working.empty() && (resolved == working || resolved.starts_with(working + "/"));
}

struct statx details_of(const std::string& folder) {
    struct statx details{};
    ::statx(AT_FDCWD, existing_part(folder).c_str(), 0, STATX_BTIME | STATX_MNT_ID, &details);
    return details;
}

bool are_on_one_mount(const std::string& first, const std::string& second) {
    auto mount_of = [](const struct statx& details) {
        return std::tuple(details.stx_dev_major, details.stx_dev_minor, details.stx_mnt_id);
    };
    return mount_of(details_of(first)) == mount_of(details_of(second));
}

/// The name includes the folder's birth time, which keeps a new folder from inheriting the journal
/// of a deleted one.
std::string sheltered_name(const std::string& home) {
    std::string folder(folder_name(home));
    statx_timestamp birth = details_of(folder).stx_btime;
    std::string key =
        format("{} {} {}/{}", birth.tv_sec, birth.tv_nsec, resolved_path(folder), base_name(home));
    return format("sonde-{}-{:08x}.sonde", output_owner(), checksum(as_bytes(key)));
}

/// Whether no other user can delete or replace our files there.
bool protects_files(const char* folder) {
    struct stat status{};
    return ::stat(folder, &status) == 0 &&
           ((status.st_mode & S_ISVTX) != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) == 0);
}

/// Opens a file only if this user owns it, since anyone can put a file into /var/tmp.
Result<File> open_own(const std::string& path) {
    SONDE_ASSIGN(File file, open_regular(path));
    SONDE_ASSIGN(FileStatus status, file.status());
    if (status.owner != output_owner()) return fail("{} is another user's", path);
    return file;
}

Result<File> create_nameless(const std::string& home) {
    SONDE_ASSIGN(posix::Place place, posix::locate(home, "create"));
    Handle handle(
        ::openat(place.folder.get(), ".", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600));
    if (!handle) return system_error("cannot create " + home, errno);
    File file(std::move(handle), home);
    give_to_sudo_user(file);
    return file;
}

std::string path_to_descriptor(const File& file) {
    return format("/proc/self/fd/{}", file.descriptor());
}

}  // namespace

bool needs_shelter(const std::string& home) {
    std::string folder(folder_name(home));
    // Do not stage if the disk is full already: the journal's first write then fails before the
    // command runs.
    struct statvfs disk{};
    bool is_full = ::statvfs(folder.c_str(), &disk) == 0 && disk.f_blocks != 0 && disk.f_bfree == 0;
    // Nor if the final folder is not writable, since the journal could never be moved there.
    return !is_full && is_in_working_folder(folder) &&
           ::faccessat(AT_FDCWD, folder.c_str(), W_OK, AT_EACCESS) == 0;
}

Shelters::Shelters(const std::string& home) : home_(home) {
    std::string name = sheltered_name(home);
    if (protects_files(kSharedShelter) && !is_in_working_folder(kSharedShelter))
        paths_.push_back(join_path(kSharedShelter, name));
    std::string own = own_shelter();
    if (own.empty() || is_in_working_folder(own)) return;
    // A place on the final path's mount lasts as long as that path does, whereas a service's
    // private /var/tmp is deleted when the service stops.
    std::string folder(folder_name(home));
    bool is_better = are_on_one_mount(own, folder) && !are_on_one_mount(kSharedShelter, folder);
    paths_.insert(is_better ? paths_.begin() : paths_.end(), join_path(own, name));
}

Result<File> Shelters::create_next() {
    while (!paths_.empty()) {
        std::string path = std::move(paths_.front());
        paths_.pop_front();
        std::string folder(folder_name(path));
        if (folder != kSharedShelter && private_folder(folder).empty()) continue;
        auto file = create_private_output(path);
        if (file || (file.error().code == EEXIST && open_own(path))) return file;
    }
    std::string home = std::exchange(home_, {});
    if (home.empty()) return Error{};
    auto nameless = create_nameless(home);
    return nameless ? std::move(nameless) : create_private_output(home);
}

Result<File> open_sheltered(const std::string& home) {
    for (const std::string& folder : {std::string(kSharedShelter), own_shelter()}) {
        auto file = folder.empty() ? Error{} : open_own(join_path(folder, sheltered_name(home)));
        if (file) return file;
    }
    return system_error("cannot open " + home, ENOENT);
}

Result<File> link_as(const File& file, const std::string& path) {
    SONDE_ASSIGN(posix::Place place, posix::locate(path, "create"));
    Handle copy(::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0));
    if (!copy || ::linkat(AT_FDCWD, path_to_descriptor(file).c_str(), place.folder.get(),
                          place.name.c_str(), AT_SYMLINK_FOLLOW) != 0)
        return system_error("cannot create " + path, errno);
    return File(std::move(copy), path);
}

}  // namespace sonde::record
