#include "app/top/figures/lasting_names.hpp"

#include "profile/namesakes.hpp"

namespace sonde::top {
namespace {

using NameAndFile = std::pair<std::string, std::string>;

/// The names of the scripts, with their positions, by what `apply_symbols` will call them. Until
/// then the profile has no other functions.
HashMap<NameAndFile, std::string> full_script_names(const profile::Profile& unnamed) {
    profile::Profile scripts;
    for (const profile::Function& script : unnamed.functions) {
        Index function =
            scripts.functions.intern({scripts.strings.intern(unnamed.strings[script.name]), kNone,
                                      scripts.strings.intern(unnamed.strings[script.file])});
        scripts.frames.push_back({.function = function});
    }
    profile::qualify_by_file(scripts);
    HashMap<NameAndFile, std::string> names;
    for (Index i = 0; i < scripts.frames.size(); i++) {
        const profile::Function& script = scripts.functions[scripts.frames[i].function];
        names[{scripts.strings[script.name], scripts.strings[script.file]}] =
            unnamed.function_name(i);
    }
    return names;
}

/// Makes "parse [json/read.c]" into "parse [read.c]", which `qualify_by_file` can qualify again.
std::string without_folders(const std::string& name, std::string_view file) {
    size_t start = name.rfind(" [");
    if (start == std::string::npos || !name.ends_with(']')) return name;
    std::string_view tail = std::string_view(name).substr(start + 2, name.size() - start - 3);
    if (tail.find('/') == std::string_view::npos || !file.ends_with(tail)) return name;
    return profile::qualified(name.substr(0, start), base_name(file));
}

}  // namespace

profile::Profile apply_lasting_names(profile::RawProfile raw_profile) {
    auto scripts = full_script_names(raw_profile.profile);
    profile::Profile named = apply_symbols(std::move(raw_profile));
    std::vector<Index> moved_to;
    for (profile::Function function : named.functions.release()) {
        NameAndFile key{named.strings[function.name], named.strings[function.file]};
        auto script = function.library == kNone ? scripts.find(key) : scripts.end();
        function.name = named.strings.intern(
            script != scripts.end() ? script->second : without_folders(key.first, key.second));
        moved_to.push_back(named.functions.intern(function));
    }
    for (profile::Frame& frame : named.frames) frame.function = moved_to[frame.function];
    for (auto& [function, cut] : std::exchange(named.cuts, {}))
        named.cuts.try_emplace(moved_to[function], std::move(cut));
    return named;
}

}  // namespace sonde::top
