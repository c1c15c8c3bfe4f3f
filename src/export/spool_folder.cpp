#include "export/spool_folder.hpp"

#include <cerrno>

#include "os/files/own_files.hpp"
#include "os/files/replacement.hpp"

namespace sonde::exporter {

Result<Buffer> read_spool_file(const std::string& path) {
    auto file = open_regular(path);
    // An error without a code is about the kind of file.
    if (file ? !is_own_file(*file) : file.error().code == 0 || file.error().code == EACCES)
        return Error{format("this user did not write {}", path), EPERM};
    if (!file) return file.error();
    return read_up_to(*file, kGiB);
}

Result<> write_spool_file(const std::string& path, Bytes content) {
    return replace_file(path, ReplaceOptions{.access = File::Access::kOwnerOnly},
                        [&](Output& file) { return file.write(content); });
}

}  // namespace sonde::exporter
