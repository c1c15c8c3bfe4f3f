#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "export/spool_folder.hpp"
#include "os/files/paths.hpp"
#include "os/files/place_posix.hpp"
#include "os/files/user_folders.hpp"

namespace sonde::exporter {

Result<> make_spool_folder(const std::string& path) {
    if (!private_folder(path).empty()) return {};
    make_folders(std::string(folder_name(path)));
    SONDE_ASSIGN(posix::Place place, posix::locate(path, "create"));
    if (::mkdirat(place.folder.get(), place.name.c_str(), 0700) != 0 && errno != EEXIST)
        return system_error("cannot create " + path, errno);
    Handle folder(::openat(place.folder.get(), place.name.c_str(),
                           O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat status{};
    if (!folder || ::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid())
        return fail("{} is a link or belongs to another user. Choose another spool", path);
    if ((status.st_mode & 0077) != 0 && ::fchmod(folder.get(), 0700) != 0)
        return system_error(format("cannot close {} to other users", path), errno);
    return {};
}

bool is_own_file(const File& file) {
    auto status = file.status();
    return status && status->owner == ::geteuid();
}

}  // namespace sonde::exporter
