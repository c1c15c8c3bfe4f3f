#include "engines/preload/preloading.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"
#include "os/random.hpp"
#include "os/windows.hpp"

namespace sonde::engines::preload {

using namespace windows;

Result<std::string> find_library(std::string_view name) {
    std::string path = join_path(folder_name(own_program()), name);
    if (!file_size(path)) return fail("{} is missing", path);
    return path;
}

Result<Preloading> plan_preloading(std::span<const std::string> /*words*/, bool /*has_heap*/,
                                   const DropFolder& /*folder*/) {
    SONDE_ASSIGN(std::string library, find_library("sonde-heap.dll"));
    return Preloading{.library = std::move(library)};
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

}  // namespace sonde::engines::preload
