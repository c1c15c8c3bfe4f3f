#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "os/files/own_files.hpp"
#include "os/files/place_posix.hpp"
#include "os/posix.hpp"

namespace sonde {
namespace {

std::optional<User> noticed_user;

std::optional<uint32_t> id_in(const char* variable) {
    const char* text = posix::trusted_variable(variable);
    auto id = parse_number(text != nullptr ? text : "");
    return id && *id < UINT32_MAX ? std::optional(static_cast<uint32_t>(*id)) : std::nullopt;
}

}  // namespace

void notice_sudo() {
    if (uint32_t id = id_in("SUDO_UID").value_or(0); id != 0)
        noticed_user = User{id, id_in("SUDO_GID").value_or(id)};
}

std::optional<User> sudo_user() {
    return noticed_user && ::geteuid() == 0 ? noticed_user : std::nullopt;
}

void give_to_sudo_user(const File& file) {
    // A file system without owners refuses, and the file is worth having all the same.
    if (auto user = sudo_user()) std::ignore = ::fchown(file.descriptor(), user->id, user->group);
}

uint32_t output_owner() { return sudo_user().value_or(User{::geteuid()}).id; }

Result<File> open_regular(const std::string& path) {
    SONDE_ASSIGN(posix::Place place, posix::locate(path, "open"));
    // Look first, since merely opening some devices acts on them, and again in case of a swap.
    auto status = place.status();
    if (!status) return system_error("cannot open " + path, errno);
    if (S_ISREG(status->st_mode)) {
        Handle handle(::openat(place.folder.get(), place.name.c_str(),
                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
        if (!handle) return system_error("cannot open " + path, errno);
        if (::fstat(handle.get(), &*status) == 0 && S_ISREG(status->st_mode))
            return File(std::move(handle), path);
    }
    return fail("{} is not a regular file", path);
}

bool has_its_name(const File& file) {
    auto place = posix::locate(file.path(), "open");
    auto named = place ? place->status() : std::nullopt;
    struct stat opened{};
    return named && ::fstat(file.descriptor(), &opened) == 0 && opened.st_dev == named->st_dev &&
           opened.st_ino == named->st_ino;
}

void mark_in_use(File& file) {
    struct flock whole{.l_type = F_RDLCK};
#if defined(F_OFD_SETLK)
    if (::fcntl(file.descriptor(), F_OFD_SETLK, &whole) == 0) return;
#endif
    ::fcntl(file.descriptor(), F_SETLK, &whole);
}

Result<uint32_t> make_output_folder(const std::string& path) {
    SONDE_ASSIGN(posix::Place place, posix::locate(path, "create"));
    bool is_new = ::mkdirat(place.folder.get(), place.name.c_str(), 0700) == 0;
    if (!is_new && errno != EEXIST) return system_error("cannot create " + path, errno);
    File folder(Handle(::openat(place.folder.get(), place.name.c_str(),
                                O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)),
                path);
    if (folder.descriptor() < 0) return system_error("cannot create " + path, EEXIST);
    if (is_new && sudo_user()) {
        // The user may have put another folder in its place meanwhile.
        auto names = list_folder(format("/dev/fd/{}", folder.descriptor()));
        if (names && names->empty()) give_to_sudo_user(folder);
    }
    SONDE_ASSIGN(FileStatus status, folder.status());
    return status.owner;
}

Result<> check_links(const std::string& path) {
    auto place = posix::locate(path, "use", posix::LastLink::kFollow);
    return place || place.error().code == ENOENT ? Result<>() : place.error();
}

Result<uint32_t> folder_owner(const std::string& path) {
    SONDE_ASSIGN(posix::Place place, posix::locate(path, "open", posix::LastLink::kFollow));
    auto status = place.status();
    if (!status || !S_ISDIR(status->st_mode))
        return system_error("cannot open " + path, status ? ENOTDIR : errno);
    return status->st_uid;
}

}  // namespace sonde
