#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "os/files/place_posix.hpp"
#include "os/files/user_folders.hpp"
#include "os/posix.hpp"

namespace sonde {
namespace {

/// Creates the missing folders of `path`, but none inside a folder that is another user's alone:
/// under sudo, HOME may still be theirs.
bool make_own_folders(const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0)
        return status.st_uid == ::geteuid() || (status.st_mode & (S_ISVTX | S_IWOTH)) != 0;
    std::string parent(folder_name(path));
    if (parent == path || !make_own_folders(parent)) return false;
    auto place = posix::locate(path, "create");
    return place &&
           (::mkdirat(place->folder.get(), place->name.c_str(), 0700) == 0 || errno == EEXIST);
}

bool is_private(const std::string& path) {
    auto place = posix::locate(path, "open");
    auto status = place ? place->status() : std::nullopt;
    return status && S_ISDIR(status->st_mode) && status->st_uid == ::geteuid() &&
           (status->st_mode & 0077) == 0;
}

}  // namespace

std::string private_folder(std::string folder) {
    return !folder.empty() && make_own_folders(folder) && is_private(folder) ? std::move(folder)
                                                                             : "";
}

std::string cache_folder(std::string_view name) {
    if (const char* chosen = posix::trusted_variable("SONDE_CACHE_DIR"))
        return *chosen != 0 ? format("{}/{}", chosen, name) : "";
    if (const char* caches = posix::trusted_variable("XDG_CACHE_HOME");
        caches != nullptr && *caches == '/')
        return format("{}/sonde/{}", caches, name);
    const char* home = posix::trusted_variable("HOME");
    return home != nullptr && *home == '/' ? format("{}/.cache/sonde/{}", home, name) : "";
}

bool claim_entry(const File& file) {
    auto status = file.status();
    if (!status || status->owner != ::geteuid()) return false;
    ::futimens(file.descriptor(), nullptr);
    return true;
}

}  // namespace sonde
