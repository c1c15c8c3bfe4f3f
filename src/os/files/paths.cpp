#include "os/files/paths.hpp"

#include <deque>

namespace sonde {

void make_folders(const std::string& path) {
    if (is_folder(path)) return;
    if (std::string parent(folder_name(path)); parent != path) make_folders(parent);
    make_folder(path);
}

void walk_folder(const std::string& folder, size_t most,
                 const std::function<bool(const std::string&)>& visit) {
    for (std::deque<std::string> folders{folder}; !folders.empty(); folders.pop_front()) {
        auto names = list_folder(folders.front());
        for (const std::string& name : names ? *names : std::vector<std::string>()) {
            if (most-- == 0) return;
            std::string path = join_path(folders.front(), name);
            if (visit(path) && is_folder(path) && !is_link(path)) folders.push_back(path);
        }
    }
}

}  // namespace sonde
