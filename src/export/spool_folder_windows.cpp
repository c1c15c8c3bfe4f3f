#include "export/spool_folder.hpp"
#include "os/files/user_folders.hpp"

namespace sonde::exporter {

Result<> make_spool_folder(const std::string& path) {
    if (private_folder(path).empty()) return fail("cannot create the folder {}", path);
    return {};
}

bool is_own_file(const File& /*file*/) { return true; }

}  // namespace sonde::exporter
