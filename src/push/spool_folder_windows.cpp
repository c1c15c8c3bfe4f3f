#include "base/user_folders.hpp"
#include "push/spool_folder.hpp"

namespace sonde::push {

Result<> make_spool_folder(const std::string& path) {
    if (private_folder(path).empty()) return fail("cannot create the folder {}", path);
    return {};
}

bool is_own_file(const File& /*file*/) { return true; }

}  // namespace sonde::push
