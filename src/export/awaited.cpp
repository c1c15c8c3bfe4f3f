#include "export/awaited.hpp"

#include "export/spool_folder.hpp"

namespace sonde::exporter {

std::string_view stem_of(std::string_view name) { return name.substr(0, name.rfind('-') + 1); }

Result<> Awaited::add(const std::string& name) const {
    SONDE_TRY(make_spool_folder(folder_));
    return write_spool_file(path_for(name), as_bytes(name + "\n"));
}

Result<> Awaited::replace(const std::string& name, std::span<const std::string> pieces) const {
    auto list = read_spool_file(path_for(name));
    if (!list) return {};
    std::string rest;
    for (std::string_view lines = as_text(*list); !lines.empty();) {
        if (std::string_view line = take_until(lines, '\n'); line != name)
            rest += format("{}\n", line);
    }
    for (const std::string& piece : pieces) rest += piece + "\n";
    return write_spool_file(path_for(name), as_bytes(rest));
}

bool Awaited::was_accepted(const std::string& name) const {
    auto list = read_spool_file(path_for(name));
    return list && list->empty();
}

}  // namespace sonde::exporter
