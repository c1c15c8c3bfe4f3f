#include "os/files/own_files.hpp"
#include "os/files/paths.hpp"

namespace sonde {

void notice_sudo() {}
std::optional<User> sudo_user() { return std::nullopt; }
void give_to_sudo_user(const File& /*file*/) {}
uint32_t output_owner() { return 0; }

Result<File> open_regular(const std::string& path) {
    if (is_link(path)) return fail("{} is not a regular file", path);
    return File::open(path);
}

bool has_its_name(const File& file) {
    auto other = open_regular(file.path());
    auto named = other ? other->status() : other.error();
    auto opened = file.status();
    return named && opened && named->device == opened->device && named->inode == opened->inode;
}

void mark_in_use(File& file) { file.lock(); }

Result<uint32_t> make_output_folder(const std::string& path) {
    make_folder(path);
    return folder_owner(path);
}

Result<> check_links(const std::string& /*path*/) { return {}; }

Result<uint32_t> folder_owner(const std::string& path) {
    if (!is_folder(path)) return fail("cannot open {}: it is no folder", path);
    return 0U;
}

}  // namespace sonde
