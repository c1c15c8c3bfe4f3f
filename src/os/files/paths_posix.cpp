#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "os/files/paths.hpp"
#include "os/files/place_posix.hpp"

namespace sonde {

bool is_absolute(std::string_view path) { return path.starts_with('/'); }

Result<std::string> working_folder() {
    std::array<char, PATH_MAX> buffer{};
    if (::getcwd(buffer.data(), buffer.size()) == nullptr)
        return system_error("cannot find the working folder", errno);
    return std::string(buffer.data());
}

std::string resolved_path(const std::string& path) {
    std::array<char, PATH_MAX> buffer{};
    return ::realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : "";
}

bool is_folder(const std::string& path) {
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_link(const std::string& path) {
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
}

bool is_same_file(const std::string& first, const std::string& second) {
    struct stat a{};
    struct stat b{};
    return ::stat(first.c_str(), &a) == 0 && ::stat(second.c_str(), &b) == 0 &&
           S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

std::vector<std::string> expand_wildcards(const std::string& pattern) { return {pattern}; }

void make_folder(const std::string& path) {
    if (auto place = posix::locate(path, "create"))
        ::mkdirat(place->folder.get(), place->name.c_str(), 0777);
}

}  // namespace sonde
