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
    std::array<char, PATH_MAX> buffer{};
    return ::fcntl(file.descriptor(), F_GETPATH, buffer.data()) != -1 ? buffer.data() : "";
}

std::string own_program() {
    std::array<char, PATH_MAX> buffer{};
    auto size = static_cast<uint32_t>(buffer.size());
    return ::_NSGetExecutablePath(buffer.data(), &size) == 0
               ? resolved_path(std::string(buffer.data()))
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
