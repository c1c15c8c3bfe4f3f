#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "os/environment.hpp"
#include "os/files/file.hpp"
#include "os/files/place_posix.hpp"
#include "os/posix.hpp"

namespace sonde {
namespace {

Error failed(std::string_view verb, const std::string& path) {
    int code = errno;
    return system_error(format("cannot {} {}", verb, path), code);
}

Result<File> adopt(int descriptor, std::string_view verb, const std::string& path) {
    if (descriptor < 0) return failed(verb, path);
    return File(Handle(posix::keep_from_host(descriptor)), path);
}

/// Repeats `transfer(done)` until `size` bytes have moved or it reports the end. -1 on an error.
template <class Transfer>
ssize_t transfer_all(size_t size, Transfer transfer) {
    size_t done = 0;
    while (done < size) {
        ssize_t moved = transfer(done);
        if (moved < 0 && errno == EINTR) continue;
        if (moved < 0) return -1;
        if (moved == 0) break;
        done += static_cast<size_t>(moved);
    }
    return static_cast<ssize_t>(done);
}

/// Opens `path`, which may not be a link, by a way that no other user has laid.
Result<File> create_at(const std::string& path, int flags, mode_t mode) {
    SONDE_ASSIGN(posix::Place place, posix::locate(path, "create"));
    return adopt(::openat(place.folder.get(), place.name.c_str(),
                          flags | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode),
                 "create", path);
}

}  // namespace

void trust_place(const std::string& /*path*/) {}
bool is_trusted_place(const std::string& /*path*/) { return true; }

Handle::~Handle() {
    if (descriptor_ >= 0) ::close(descriptor_);
}

Result<File> File::open(const std::string& path) {
    return adopt(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY), "open", path);
}

Result<File> File::open_untrusted(const std::string& path) {
    auto acceptable = [](const struct stat& status) {
        return S_ISREG(status.st_mode) &&
               static_cast<uint64_t>(status.st_size) <= kMaxUntrustedSize;
    };
    // Look first, since merely opening some devices acts on them, and again in case of a swap.
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0) return failed("open", path);
    if (acceptable(status)) {
        int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
        SONDE_ASSIGN(File file, adopt(::open(path.c_str(), flags), "open", path));
        if (::fstat(file.descriptor(), &status) == 0 && acceptable(status)) return file;
    }
    return fail("{} is not a regular file of at most {} GiB", path, kMaxUntrustedSize / kGiB);
}

Result<File> File::create(const std::string& path, Access access) {
    return create_at(path, O_RDWR | O_APPEND | O_EXCL, access == Access::kOwnerOnly ? 0600 : 0666);
}

Result<File> File::claim(const std::string& path) {
    SONDE_ASSIGN(File file, create_at(path, O_RDWR, 0600));
    // Not flock, whose lock a forked child would keep.
    struct flock whole{.l_type = F_WRLCK};
    if (::fcntl(file.descriptor(), F_SETLK, &whole) == 0) return file;
    return system_error("cannot lock " + path, errno == EACCES ? EAGAIN : errno);
}

Result<File> File::in_memory(const std::string& name) {
    SONDE_ASSIGN(File file, adopt(posix::make_nameless_file(), "create", name));
    ::fcntl(file.descriptor(), F_SETFL, O_APPEND);
    return file;
}

Result<File> File::temporary() {
    // /tmp is often memory.
    std::string folder = environment_variable("TMPDIR");
    if (folder.empty()) folder = ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    std::string path = folder + "/sonde-XXXXXX";
    Result<File> file = adopt(::mkostemp(path.data(), O_APPEND | O_CLOEXEC), "create",
                              "a temporary file in " + folder);
    if (file) ::unlink(path.c_str());
    return file;
}

Result<File> File::standard_input() { return open("/dev/stdin"); }

Result<File> File::standard_error() {
    return adopt(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3), "write", "standard error");
}

Result<File> File::standard_output() {
    return adopt(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "write", "standard output");
}

Result<size_t> File::read(std::span<uint8_t> into) {
    ssize_t size = transfer_all(into.size(), [&](size_t done) {
        return ::read(descriptor(), &into[done], into.size() - done);
    });
    if (size < 0) return failed("read", path_);
    return static_cast<size_t>(size);
}

Result<> File::read_at(FileOffset offset, std::span<uint8_t> into) const {
    ssize_t size = transfer_all(into.size(), [&](size_t done) {
        auto position = static_cast<off_t>(raw(offset) + done);
        return ::pread(descriptor(), &into[done], into.size() - done, position);
    });
    if (size < 0) return failed("read", path_);
    if (static_cast<size_t>(size) < into.size()) return fail("{} ends too early", path_);
    return {};
}

Result<> File::write(Bytes bytes) {
    ssize_t size = transfer_all(bytes.size(), [&](size_t done) {
        return ::write(descriptor(), &bytes[done], bytes.size() - done);
    });
    if (size != std::ssize(bytes)) return failed("write", path_);
    return {};
}

Result<> File::truncate(uint64_t size) {
    if (::ftruncate(descriptor(), static_cast<off_t>(size)) != 0) return failed("write", path_);
    return {};
}

Result<> File::sync() {
    if (posix::sync_data(descriptor()) != 0) return failed("write", path_);
    return {};
}

void File::lock() {
    struct flock whole{.l_type = F_WRLCK};
    ::fcntl(descriptor(), F_SETLK, &whole);
}

std::optional<uint32_t> File::lock_holder() const {
    struct flock whole{.l_type = F_WRLCK};
    if (::fcntl(descriptor(), F_GETLK, &whole) != 0 || whole.l_type == F_UNLCK) return std::nullopt;
    return static_cast<uint32_t>(std::max(whole.l_pid, 0));
}

Result<FileStatus> File::status() const {
    struct stat status{};
    if (::fstat(descriptor(), &status) != 0) return failed("examine", path_);
    return FileStatus{.device = static_cast<uint64_t>(status.st_dev),
                      .inode = status.st_ino,
                      .size = static_cast<uint64_t>(status.st_size),
                      .modified = posix::nanoseconds(posix::modified_at(status)),
                      .changed = posix::nanoseconds(posix::changed_at(status)),
                      .owner = status.st_uid,
                      .group = status.st_gid,
                      .deleted = status.st_nlink == 0};
}

std::optional<uint64_t> file_size(const std::string& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
    return static_cast<uint64_t>(status.st_size);
}

Result<> rename_file(const std::string& from, const std::string& to) {
    SONDE_ASSIGN(posix::Place source, posix::locate(from, "rename"));
    SONDE_ASSIGN(posix::Place target, posix::locate(to, "write"));
    if (::renameat(source.folder.get(), source.name.c_str(), target.folder.get(),
                   target.name.c_str()) != 0)
        return failed("write", to);
    return {};
}

void remove_file(const std::string& path) {
    if (auto place = posix::locate(path, "delete"))
        ::unlinkat(place->folder.get(), place->name.c_str(), 0);
}

Result<std::pair<File, File>> make_pipe() {
    std::array<int, 2> ends{};
    if (posix::make_pipe(ends) != 0) return failed("create", "a pipe");
    return std::pair(File(Handle(ends[0]), "a pipe"), File(Handle(ends[1]), "a pipe"));
}

}  // namespace sonde
