#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "os/files/own_files.hpp"
#include "os/files/place_posix.hpp"
#include "os/files/replacement.hpp"
#include "os/posix.hpp"

namespace sonde {
namespace {

Error cannot_write(const std::string& path, int code) {
    return system_error("cannot write " + path, code);
}

bool is_one_file(const struct stat& first, const struct stat& second) {
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

FileVersion version_from(const std::optional<struct stat>& status) {
    if (!status || !S_ISREG(status->st_mode)) return {};
    return {status->st_ino, static_cast<uint64_t>(status->st_size),
            posix::nanoseconds(posix::modified_at(*status))};
}

struct Destination {
    /// As the user knows it.
    std::string path;
    posix::Place place;
    std::optional<struct stat> existing;
    struct stat folder_status{};

    int folder() const { return place.folder.get(); }
    const char* name() const { return place.name.c_str(); }
    bool in_place() const {
        return place.is_descriptor || (existing && !S_ISREG(existing->st_mode));
    }
};

bool is_ours(const struct stat& status) {
    return status.st_uid == ::geteuid() || status.st_uid == output_owner();
}

Result<Destination> examine(const std::string& path) {
    if (path.ends_with('/')) return cannot_write(path, EISDIR);
    SONDE_ASSIGN(posix::Place place, posix::locate(path, "write", posix::LastLink::kFollow));
    Destination to{path, std::move(place)};
    ::fstat(to.folder(), &to.folder_status);
    struct stat status{};
    bool is_descriptor = to.place.is_descriptor;
    if (::fstatat(to.folder(), to.name(), &status, is_descriptor ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT || is_descriptor) return cannot_write(path, errno);
        return to;
    }
    to.existing = status;
    if (S_ISDIR(status.st_mode)) return cannot_write(path, EISDIR);
    if (is_descriptor) return to;
    if (S_ISFIFO(status.st_mode) && !is_ours(status) && status.st_uid != 0)
        return fail("cannot write {}: it is a pipe that another user (uid {}) has made", path,
                    status.st_uid);
    // A rename would succeed, but the owner made the file read-only for a reason.
    if (::faccessat(to.folder(), to.name(), W_OK, AT_EACCESS) != 0)
        return cannot_write(path, errno);
    return to;
}

/// The descriptor that `to` stands for, if it is one of this thread's.
std::optional<int> own_descriptor(const Destination& to) {
    if (!to.place.is_descriptor) return std::nullopt;
    auto descriptor = static_cast<int>(parse_number(to.place.name).value_or(0));
    struct stat status{};
    bool is_own = ::fstat(descriptor, &status) == 0 && is_one_file(status, *to.existing);
    return is_own ? std::optional(descriptor) : std::nullopt;
}

bool is_writable(int descriptor) { return (::fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY; }

Result<File> open_in_place(const Destination& to) {
    // A copy shares the position of whoever writes before and after us.
    std::optional<int> own = own_descriptor(to);
    int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | (to.place.is_descriptor ? O_APPEND : O_NOFOLLOW);
    Handle handle(own ? ::fcntl(*own, F_DUPFD_CLOEXEC, 3)
                      : ::openat(to.folder(), to.name(), flags));
    struct stat status{};
    if (!handle || ::fstat(handle.get(), &status) != 0) return cannot_write(to.path, errno);
    if (!to.place.is_descriptor && !is_one_file(status, *to.existing))
        return fail("cannot write {}: it has just been replaced", to.path);
    return File(std::move(handle), to.path);
}

/// A new file in the destination's folder. Where it can be, it is nameless, so that a process that
/// is killed leaves nothing.
class Draft {
public:
    explicit Draft(const Destination& to) : to_(to) {}
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() {
        if (!name_.empty()) ::unlinkat(to_.folder(), name_.c_str(), 0);
    }

    File& file() { return file_; }

    Result<> create(mode_t mode) {
        auto open = [&](const char* name, int flags) {
            file_ = File(Handle(posix::keep_from_host(
                             ::openat(to_.folder(), name, O_WRONLY | O_CLOEXEC | flags, mode))),
                         to_.path);
            return file_.descriptor() >= 0;
        };
#ifdef O_TMPFILE
        if (open(".", O_TMPFILE) && file_size(descriptor_path())) return {};
#endif
        return claim_name([&](const char* name) { return open(name, O_CREAT | O_EXCL); });
    }

    /// Puts it at the destination only if nothing is there. Sets errno if not.
    bool link_in_place() { return link(to_.name()); }

    Result<> rename_in_place() {
        if (name_.empty()) SONDE_TRY(claim_name([&](const char* name) { return link(name); }));
        if (::renameat(to_.folder(), name_.c_str(), to_.folder(), to_.name()) != 0)
            return cannot_write(to_.path, errno);
        name_.clear();
        return {};
    }

private:
    std::string descriptor_path() const {
        return format("/proc/thread-self/fd/{}", file_.descriptor());
    }

    bool link(const char* name) const {
        return (name_.empty() ? ::linkat(AT_FDCWD, descriptor_path().c_str(), to_.folder(), name,
                                         AT_SYMLINK_FOLLOW)
                              : ::linkat(to_.folder(), name_.c_str(), to_.folder(), name, 0)) == 0;
    }

    /// Calls `create` with free names until one was not taken meanwhile.
    template <class Create>
    Result<> claim_name(Create create) {
        for (int attempt = 0;; attempt++) {
            std::string name = format(".sonde-{}-{}.tmp", ::getpid(), attempt);
            if (create(name.c_str())) {
                name_ = name;
                return {};
            }
            if (errno != EEXIST) return cannot_write(to_.path, errno);
        }
    }

    const Destination& to_;
    File file_;
    /// Empty while it has none, and once it is in place.
    std::string name_;
};

Result<> put_in_place(Draft& draft, const Destination& to, std::optional<FileVersion> expected) {
    if (draft.link_in_place()) return {};
    if (!expected) return draft.rename_in_place();
    // Of two processes that expect the same file, only one may find it unchanged.
    Handle old(::openat(to.folder(), to.name(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct flock whole{.l_type = F_WRLCK};
    bool is_contested =
        old && ::fcntl(old.get(), F_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES);
    auto found = to.place.status();
    if (is_contested || (found && (!S_ISREG(found->st_mode) || version_from(found) != expected)))
        return cannot_write(to.path, EEXIST);
    return draft.rename_in_place();
}

/// Whether the user who ran sudo could have put a file of their own in place of the one there.
bool sudo_user_may_replace(const Destination& to) {
    const struct stat& folder = to.folder_status;
    return !to.existing || to.existing->st_uid == output_owner() ||
           folder.st_uid == output_owner() || (folder.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH;
}

}  // namespace

FileVersion version_of(const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? version_from(status) : FileVersion{};
}

Result<> replace_file(const std::string& path, const ReplaceOptions& options,
                      const std::function<Result<>(Output&)>& write) {
    SONDE_ASSIGN(Destination to, examine(path));
    if (to.in_place()) {
        SONDE_ASSIGN(File file, open_in_place(to));
        return write(file);
    }
    if (to.existing && options.replaces_only && version_from(to.existing) != options.replaces_only)
        return cannot_write(path, EEXIST);
    bool is_private = options.access == File::Access::kOwnerOnly;
    bool inherits_mode = !is_private && to.existing && is_ours(*to.existing);
    Draft draft(to);
    SONDE_TRY(draft.create(is_private || inherits_mode ? 0600 : 0666));
    if (inherits_mode) ::fchmod(draft.file().descriptor(), to.existing->st_mode & 0777);
    SONDE_TRY(write(draft.file()));
    if (options.durability == Durability::kSynced) SONDE_TRY(draft.file().sync());
    SONDE_TRY(put_in_place(draft, to, options.replaces_only));
    // Last, since linking another user's file takes a capability that root may have dropped.
    if (options.is_output && sudo_user_may_replace(to)) give_to_sudo_user(draft.file());
    return {};
}

Result<> check_replaceable(const std::string& path) {
    SONDE_ASSIGN(Destination to, examine(path));
    if (auto own = own_descriptor(to); own && !is_writable(*own))
        return fail("cannot write {}: it is open only for reading", path);
    if (to.in_place()) return {};
    SONDE_TRY(Draft(to).create(0600));

    // In a sticky folder such as /tmp, only a file's owner may rename over it.
    uid_t self = ::geteuid();
    if (to.existing && self != 0 && to.existing->st_uid != self &&
        (to.folder_status.st_mode & S_ISVTX) != 0 && to.folder_status.st_uid != self) {
        return fail("cannot write {}: it belongs to another user", path);
    }
    return {};
}

std::optional<Redirection> redirection_of(const std::string& path) {
    auto to = examine(path);
    if (!to || !to->existing || to->in_place()) return std::nullopt;
    auto listed = list_folder("/dev/fd");
    for (const std::string& name : listed ? *listed : std::vector<std::string>{"0", "1", "2"}) {
        auto descriptor = static_cast<int>(parse_number(name).value_or(0));
        struct stat status{};
        // Those that Sonde has opened itself are all closed by an exec.
        if (::fcntl(descriptor, F_GETFD) == 0 && ::fstat(descriptor, &status) == 0 &&
            is_one_file(status, *to->existing) &&
            (descriptor == STDIN_FILENO || is_writable(descriptor)))
            return Redirection{descriptor, is_writable(descriptor), "/dev/fd/" + name};
    }
    return std::nullopt;
}

}  // namespace sonde
