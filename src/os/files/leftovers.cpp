#include "os/files/leftovers.hpp"

#include "os/clock.hpp"
#include "os/files/own_files.hpp"

namespace sonde {

bool is_draft_name(std::string_view name) {
    constexpr std::string_view kStart = ".sonde-";
    return name.starts_with(kStart) && name.ends_with(".tmp") &&
           name.find_first_not_of("0123456789abcdef-", kStart.size()) == name.rfind('.');
}

void remove_leftovers(const std::string& folder, Nanoseconds age,
                      const std::function<bool(std::string_view name)>& is_leftover) {
    auto names = list_folder(folder);
    if (!names) return;
    for (const std::string& name : *names) {
        auto file = is_leftover(name) ? open_regular(join_path(folder, name)) : Error{};
        auto status = file ? file->status() : file.error();
        if (status && status->modified < wall_now() - age) remove_own_file(*file);
    }
}

}  // namespace sonde
