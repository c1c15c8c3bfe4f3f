#include <dirent.h>
#include <fcntl.h>
#include <mach-o/dyld.h>

#include <cerrno>
#include <climits>

#include "os/environment.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"

namespace sonde {

std::string resolved_path(const File& file) {
    std::array<char, PATH_MAX> room{};
    return ::fcntl(file.descriptor(), F_GETPATH, room.data()) != -1 ? room.data() : "";
}

std::string own_program() {
    std::array<char, PATH_MAX> room{};
    auto size = static_cast<uint32_t>(room.size());
    return ::_NSGetExecutablePath(room.data(), &size) == 0 ? resolved_path(std::string(room.data()))
                                                           : "";
}

Result<std::vector<std::string>> list_folder(const std::string& path) {
    std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
    if (int code = errno; !folder) return system_error("cannot list " + path, code);
    std::vector<std::string> names;
    while (const dirent* entry = ::readdir(folder.get())) {
        std::string_view name(entry->d_name, entry->d_namlen);
        if (name != "." && name != "..") names.emplace_back(name);
    }
    return names;
}

}  // namespace sonde
