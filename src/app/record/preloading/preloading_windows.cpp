#include "app/record/preloading/preloading.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"
#include "os/random.hpp"
#include "os/windows.hpp"

namespace sonde::record {

using namespace windows;

Result<std::string> find_library(std::string_view name) {
    std::string path = join_path(folder_name(own_program()), name);
    if (!file_size(path)) return fail("{} is missing", path);
    return path;
}

// The command itself is made to load the library.
Result<Preloading> plan_preloading(std::span<const std::string> /*words*/, bool /*has_heap*/,
                                   double rate, const DropFolder& /*folder*/) {
    constexpr double kMaxRate = 10'000;
    return Preloading{{}, "suspend", rate != 0 ? interval_of(std::min(rate, kMaxRate)) : 0};
}

Result<DropFolder> DropFolder::create() {
    SONDE_ASSIGN(std::string random, random_name(8));
    SONDE_ASSIGN(Permission permission, Permission::create(Permission::For::kUser));
    std::string path = join_path(temporary_folder(), "sonde-" + random);
    if (::CreateDirectoryW(long_path(path).c_str(), permission.attributes()) == 0)
        return failed("create", path);
    DropFolder folder;
    folder.root_ = folder.path_ = path;
    return folder;
}

DropFolder::~DropFolder() {
    if (root_.empty()) return;
    walk_folder(root_, SIZE_MAX, [](const std::string& path) {
        remove_file(path);
        return false;
    });
    ::RemoveDirectoryW(long_path(root_).c_str());
}

}  // namespace sonde::record
