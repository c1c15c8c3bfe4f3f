#include "os/files/place_posix.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

#include "os/files/own_files.hpp"

namespace sonde::posix {
namespace {

// A folder on the way may be searchable without being readable.
#if defined(O_PATH)
constexpr int kSearch = O_PATH | O_DIRECTORY | O_CLOEXEC;
#elif defined(O_SEARCH)
constexpr int kSearch = O_SEARCH | O_CLOEXEC;
#else
constexpr int kSearch = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
#endif

struct Link {
    std::string name;
    std::string target;
    uid_t owner = 0;
    uid_t folder_owner = 0;
};

struct stat folder_status(const Handle& folder) {
    struct stat status{};
    ::fstat(folder.get(), &status);
    return status;
}

std::optional<Link> read_link(const Handle& folder, const std::string& name) {
    struct stat status{};
    std::array<char, PATH_MAX> text{};
#if defined(O_PATH)
    // The owner and the text must be those of one link, even if it is being swapped.
    Handle link(::openat(folder.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!link || ::fstat(link.get(), &status) != 0 || !S_ISLNK(status.st_mode)) return {};
    ssize_t size = ::readlinkat(link.get(), "", text.data(), text.size());
#else
    if (::fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
    ssize_t size = ::readlinkat(folder.get(), name.c_str(), text.data(), text.size());
#endif
    if (size <= 0) return {};
    return Link{name, std::string(text.data(), static_cast<size_t>(size)), status.st_uid,
                folder_status(folder).st_uid};
}

/// The links in /proc are the kernel's, and their text does not always say where they lead.
bool is_in_proc(const Handle& folder) {
    struct stat proc{};
    return ::lstat("/proc/self", &proc) == 0 && proc.st_dev == folder_status(folder).st_dev;
}

bool names_descriptor(const Place& place) {
    if (!parse_number(place.name)) return false;
    struct stat descriptors{};
    struct stat folder = folder_status(place.folder);
    return is_in_proc(place.folder) ||
           (::stat("/dev/fd", &descriptors) == 0 && descriptors.st_dev == folder.st_dev &&
            descriptors.st_ino == folder.st_ino);
}

class PathWalk {
public:
    PathWalk(const std::string& path, std::string_view verb) : path_(path), verb_(verb) {}

    Result<Place> find(int start, std::string_view path, LastLink last) {
        while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
        std::string_view name = base_name(path);
        if (path.empty()) return failure(ENOENT);
        SONDE_ASSIGN(Handle folder, enter(start, path.substr(0, path.size() - name.size())));
        Place place{std::move(folder), std::string(name.empty() ? "." : name)};
        if (last == LastLink::kKeep) return place;
        place.is_descriptor = names_descriptor(place);
        auto link = place.is_descriptor ? std::nullopt : read_link(place.folder, place.name);
        if (!link) return place;
        if (++links_ > kMaxLinks) return failure(ELOOP);
        SONDE_ASSIGN(Place target, find(place.folder.get(), link->target, last));
        SONDE_TRY(check(*link, target.folder, target.status()));
        return target;
    }

private:
    static constexpr int kMaxLinks = 40;

    Result<Handle> enter(int start, std::string_view path) {
        Handle folder(::openat(start, path.starts_with('/') ? "/" : ".", kSearch));
        if (!folder) return failure(errno);
        while (!path.empty()) {
            std::string name(take_until(path, '/'));
            if (name.empty()) continue;
            SONDE_ASSIGN(folder, step(folder, name));
        }
        return folder;
    }

    Result<Handle> step(const Handle& folder, const std::string& name) {
        if (Handle next(::openat(folder.get(), name.c_str(), kSearch | O_NOFOLLOW)); next)
            return next;
        int code = errno;
        auto link = read_link(folder, name);
        if (!link) return failure(code);
        if (is_in_proc(folder)) {
            Handle next(::openat(folder.get(), name.c_str(), kSearch));
            if (!next) return failure(errno);
            return next;
        }
        if (++links_ > kMaxLinks) return failure(ELOOP);
        SONDE_ASSIGN(Handle target, enter(folder.get(), link->target));
        SONDE_TRY(check(*link, target, std::nullopt));
        return target;
    }

    /// `link` leads to `folder`, or to `file` in it.
    Result<> check(const Link& link, const Handle& folder,
                   const std::optional<struct stat>& file) const {
        if (link.owner == 0 || link.owner == ::geteuid()) return {};
        struct stat target = folder_status(folder);
        // The user who ran sudo has planted nothing, but gets no further than without it.
        auto user = sudo_user();
        bool is_harmless = user && user->id == link.owner
                               ? target.st_uid == link.owner || (target.st_mode & S_IWOTH) != 0
                               : target.st_uid == link.owner && link.folder_owner == link.owner;
        if (is_harmless && (!file || file->st_uid == link.owner)) return {};
        return Error{format("cannot {} {}: {} is a link that another user (uid {}) has made. If "
                            "you trust it, give the path that it leads to",
                            verb_, path_, link.name, link.owner),
                     EACCES};
    }

    Error failure(int code) const {
        return system_error(format("cannot {} {}", verb_, path_), code);
    }

    const std::string& path_;
    std::string_view verb_;
    int links_ = 0;
};

}  // namespace

std::optional<struct stat> Place::status() const {
    struct stat found{};
    if (::fstatat(folder.get(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) return {};
    return found;
}

Result<Place> locate(const std::string& path, std::string_view verb, LastLink last) {
    return PathWalk(path, verb).find(AT_FDCWD, path, last);
}

}  // namespace sonde::posix
