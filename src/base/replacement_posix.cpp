#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "base/replacement.hpp"

namespace sonde {
namespace {

struct Destination {
    std::string path;
    std::optional<struct stat> existing;

    bool in_place() const { return existing && !S_ISREG(existing->st_mode); }
};

Error cannot_write(const std::string& path, int code) {
    return system_error("cannot write " + path, code);
}

/// Where a chain of links ends, whether or not a file is there.
std::string follow_links(std::string path) {
    constexpr int kMaxLinks = 40;
    std::array<char, PATH_MAX> text{};
    for (int i = 0; i < kMaxLinks; i++) {
        ssize_t size = ::readlink(path.c_str(), text.data(), text.size());
        if (size <= 0) break;
        std::string target(text.data(), static_cast<size_t>(size));
        path = target.starts_with('/') ? target : format("{}/{}", folder_name(path), target);
    }
    return path;
}

Result<Destination> examine(const std::string& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) {
        if (errno != ENOENT) return cannot_write(path, errno);
        return Destination{follow_links(path), std::nullopt};
    }
    if (S_ISDIR(status.st_mode)) return cannot_write(path, EISDIR);
    // A rename would succeed, but the owner made the file read-only for a reason.
    if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0)
        return cannot_write(path, errno);
    return Destination{S_ISREG(status.st_mode) ? follow_links(path) : path, status};
}

/// Calls `create` with free names in the destination's folder until one was not taken meanwhile.
template <class Create>
bool claim_name_beside(const Destination& destination, std::string& name, Create create) {
    for (int attempt = 0;; attempt++) {
        name = format("{}/.sonde-{}-{}.tmp", folder_name(destination.path), ::getpid(), attempt);
        if (create(name.c_str())) return true;
        if (errno != EEXIST) return false;
    }
}

std::string path_of(int descriptor) { return format("/proc/thread-self/fd/{}", descriptor); }

/// A new file in the destination's folder. Where it can be, it is nameless and `created` is empty,
/// so that a process that is killed leaves nothing. Its errors speak of `shown`, the name the user
/// knows.
Result<File> create_beside(const Destination& destination, const std::string& shown,
                           std::string& created) {
    Handle handle;
#ifdef O_TMPFILE
    handle = Handle(::open(std::string(folder_name(destination.path)).c_str(),
                           O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
#endif
    auto create = [&](const char* name) {
        handle = Handle(::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        return static_cast<bool>(handle);
    };
    if (!handle || !file_size(path_of(handle.get()))) {
        handle = {};
        if (!claim_name_beside(destination, created, create)) return cannot_write(shown, errno);
    }
    if (destination.existing) ::fchmod(handle.get(), destination.existing->st_mode & 0777);
    return File(std::move(handle), shown);
}

Result<> put_in_place(const File& file, const Destination& destination, std::string& name) {
    auto link = [&](const char* to) {
        return ::linkat(AT_FDCWD, path_of(file.descriptor()).c_str(), AT_FDCWD, to,
                        AT_SYMLINK_FOLLOW) == 0;
    };
    if (name.empty() && link(destination.path.c_str())) return {};
    if (name.empty() && !claim_name_beside(destination, name, link))
        return cannot_write(file.path(), errno);
    return rename_file(name, destination.path);
}

}  // namespace

Result<> replace_file(const std::string& path, Durability durability,
                      const std::function<Result<>(Output&)>& write) {
    SONDE_ASSIGN(Destination destination, examine(path));
    if (destination.in_place()) {
        Handle handle(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
        if (!handle) return cannot_write(path, errno);
        File file(std::move(handle), path);
        return write(file);
    }
    std::string temporary;
    SONDE_ASSIGN(File file, create_beside(destination, path, temporary));
    Result<> status = write(file);
    if (status && durability == Durability::kSynced) status = file.sync();
    if (status) status = put_in_place(file, destination, temporary);
    if (!status) remove_file(temporary);
    return status;
}

Result<> check_replaceable(const std::string& path) {
    SONDE_ASSIGN(Destination destination, examine(path));
    if (destination.in_place()) return {};
    std::string temporary;
    SONDE_TRY(create_beside(destination, path, temporary));
    remove_file(temporary);

    // In a sticky folder such as /tmp, only a file's owner may rename over it.
    struct stat folder{};
    uid_t self = ::geteuid();
    if (destination.existing && self != 0 && destination.existing->st_uid != self &&
        ::stat(std::string(folder_name(destination.path)).c_str(), &folder) == 0 &&
        (folder.st_mode & S_ISVTX) != 0 && folder.st_uid != self) {
        return fail("cannot write {}: it belongs to another user", path);
    }
    return {};
}

}  // namespace sonde
