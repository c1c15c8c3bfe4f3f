#include <dirent.h>
#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cstddef>

#include "base/byte_reader.hpp"
#include "os/environment.hpp"
#include "os/files/file.hpp"
#include "os/files/paths.hpp"

namespace sonde {

std::string resolved_path(const File& file) {
    return resolved_path(format("/proc/self/fd/{}", file.descriptor()));
}

std::string own_program() { return resolved_path("/proc/self/exe"); }

// Not opendir, which would allocate from the heap of libsonde's host.
Result<std::vector<std::string>> list_folder(const std::string& path) {
    Handle folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    std::vector<std::string> names;
    std::array<uint8_t, 16 * kKiB> buffer;
    ssize_t size = -1;
    while (folder && (size = ::getdents64(folder.get(), buffer.data(), buffer.size())) > 0) {
        for (Bytes rest(buffer.data(), static_cast<size_t>(size)); !rest.empty();) {
            std::string_view name = string_at(rest, offsetof(dirent64, d_name));
            if (name != "." && name != "..") names.emplace_back(name);
            rest = rest.subspan(
                ByteReader(rest.subspan(offsetof(dirent64, d_reclen))).read<uint16_t>());
        }
    }
    if (int code = errno; size < 0) return system_error("cannot list " + path, code);
    return names;
}

}  // namespace sonde
