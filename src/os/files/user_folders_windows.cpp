#include "os/environment.hpp"
#include "os/files/paths.hpp"
#include "os/files/user_folders.hpp"
#include "os/windows.hpp"

namespace sonde {

using namespace windows;

std::string private_folder(std::string folder) {
    auto permission = Permission::create(Permission::For::kUser);
    if (folder.empty() || !permission) return {};
    trust_place(folder);
    make_folders(std::string(folder_name(folder)));
    ::CreateDirectoryW(long_path(folder).c_str(), permission->attributes());
    return is_folder(folder) && !is_link(folder) ? std::move(folder) : "";
}

std::string cache_folder(std::string_view name) {
    if (std::string chosen = environment_variable("SONDE_CACHE_DIR"); !chosen.empty())
        return join_path(chosen, name);
    std::string data = environment_variable("LOCALAPPDATA");
    return is_absolute(data) ? join_path(join_path(data, "sonde"), name) : "";
}

bool claim_entry(const File& file) {
    FILETIME now{};
    ::GetSystemTimeAsFileTime(&now);
    Handle writable = own(::CreateFileW(long_path(file.path()).c_str(), FILE_WRITE_ATTRIBUTES,
                                        kShareAll, nullptr, OPEN_EXISTING, 0, nullptr));
    return ::SetFileTime(native(writable), nullptr, nullptr, &now) != 0;
}

}  // namespace sonde
