#include "tracking/side_files/home.hpp"

// Perf maps and jitdumps are read only on Linux, so no Home is ever opened.
namespace sonde::side_files {

Result<Home> Home::open(uint32_t /*pid*/, std::string_view folder) {
    return fail("{} is searched only on Linux", folder);
}

Result<File> Home::open_file(const std::string& name) const {
    return File::open_untrusted(join_path(path_, name));
}

void Home::remove(const std::string& name, const File& /*file*/) const {
    remove_file(join_path(path_, name));
}

}  // namespace sonde::side_files
