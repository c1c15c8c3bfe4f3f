#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "os/clock.hpp"
#include "os/process/tasks.hpp"
#include "tracking/side_files/home.hpp"

namespace sonde::side_files {
namespace {

constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
/// Both files' times and a process's birth are rounded.
constexpr Nanoseconds kRounding = 30 * kMillisecond;

Handle descend(Handle folder, std::string_view path) {
    while (folder && !path.empty()) {
        std::string part(take_until(path, '/'));
        if (part == "..") return {};
        if (!part.empty())
            folder = Handle(::openat(folder.get(), part.c_str(), kFolderFlags | O_NOFOLLOW));
    }
    return folder;
}

Nanoseconds since_boot() {
    timespec time{};
    std::ignore = ::clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace

Result<Home> Home::open(uint32_t pid, std::string_view folder) {
    Handle root(::open(format("/proc/{}/root", pid).c_str(), kFolderFlags));
    auto owner = os::owner_of(pid);
    auto status = os::process_status(pid);
    Home home;
    home.pid_ = pid;
    home.path_ = folder;
    if (root && owner && status) {
        home.inner_pid_ = owner->inner_pid;
        home.user_ = owner->user;
        home.born_ = status->born;
        home.born_at_ = wall_now() - (since_boot() - status->born);
        home.folder_ = descend(std::move(root), folder);
    } else {
        // It has exited already, so only a file of our own, and a fresh one, can be taken for its.
        home.inner_pid_ = pid;
        home.user_ = ::geteuid();
        home.born_at_ = wall_now() - 2 * kSecond;
        home.folder_ = descend(Handle(::open("/", kFolderFlags)), folder);
    }
    if (!home.folder_) return system_error(format("cannot open {}", folder), errno);
    return home;
}

Result<File> Home::open_file(const std::string& name) const {
    std::string path = format("{}/{}", path_, name);
    Handle place(::openat(folder_.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status{};
    if (!place || ::fstat(place.get(), &status) != 0)
        return system_error("cannot open " + path, errno);
    if (status.st_mtim.tv_sec < (born_at_ - kRounding) / kSecond ||
        (status.st_mtim.tv_sec == (born_at_ - kRounding) / kSecond &&
         status.st_mtim.tv_nsec < (born_at_ - kRounding) % kSecond))
        return Error{path + " is older than the process", ENOENT};
    if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", path);
    if (status.st_uid != user_) {
        // It may have changed its user since.
        auto owner = os::owner_of(pid_);
        auto now = os::process_status(pid_);
        if (!owner || !now || now->born != born_ || status.st_uid != owner->user)
            return fail("{} belongs to another user than the process", path);
    }
    Handle file(
        ::open(format("/proc/self/fd/{}", place.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file) return system_error("cannot open " + path, errno);
    return File(std::move(file), path);
}

void Home::remove(const std::string& name, const File& file) const {
    struct stat there{};
    auto ours = file.status();
    if (ours && ::fstatat(folder_.get(), name.c_str(), &there, AT_SYMLINK_NOFOLLOW) == 0 &&
        there.st_dev == ours->device && there.st_ino == ours->inode)
        ::unlinkat(folder_.get(), name.c_str(), 0);
}

}  // namespace sonde::side_files
