#include "os/files/own_files.hpp"

namespace sonde {

void remove_own_file(const File& file) {
    if (has_its_name(file)) remove_file(file.path());
}

Result<File> create_private_output(const std::string& path) {
    auto file = File::create(path, File::Access::kOwnerOnly);
    if (file) give_to_sudo_user(*file);
    return file;
}

}  // namespace sonde
