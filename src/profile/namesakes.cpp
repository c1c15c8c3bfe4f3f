#include "profile/namesakes.hpp"

#include <functional>

namespace sonde::profile {
namespace {

/// The last `parts` names of a path.
std::string_view tail_of(std::string_view path, size_t parts) {
    size_t start = path.size();
    for (; parts != 0; parts--) {
        start = start == 0 ? std::string_view::npos : path.find_last_of("/\\", start - 1);
        if (start == std::string_view::npos) return path;
    }
    return path.substr(start + 1);
}

/// For each of `paths`, its shortest tail that no other path has.
std::vector<std::string_view> distinct_tails(std::span<const std::string_view> paths) {
    constexpr size_t kMostParts = 16;
    std::vector<std::string_view> tails(paths.begin(), paths.end());
    for (size_t parts = kMostParts; parts != 0; parts--) {
        StringTable seen;
        std::vector<Index> counts;
        for (std::string_view path : paths) {
            Index tail = seen.intern(tail_of(path, parts));
            counts.resize(seen.size());
            counts[tail]++;
        }
        for (size_t i = 0; i < paths.size(); i++) {
            std::string_view tail = tail_of(paths[i], parts);
            if (counts[seen.find(tail)] == 1) tails[i] = tail;
        }
    }
    return tails;
}

/// Functions that have one name, by that name and their library or kNone.
using Families = HashMap<std::pair<Index, Index>, std::vector<Index>>;

/// Gives each script the name that `shorten` makes of its own, unless two in one file would then
/// have the same. `shorten` also gets the place in the name at which the position begins.
void shorten_if_distinct(std::span<Function> functions, StringTable& strings,
                         const std::function<std::string(const std::string&, size_t)>& shorten) {
    HashMap<std::pair<Index, Index>, Index> owners;
    for (Index i = 0; i < functions.size(); i++) {
        if (functions[i].library != kNone || functions[i].file == 0) continue;
        std::string name = strings[functions[i].name];
        size_t position = name.rfind(format(" [{}:", tail_of(strings[functions[i].file], 1)));
        if (position == std::string::npos) continue;
        Index shorter = strings.intern(shorten(name, position));
        auto [owner, added] = owners.try_emplace({shorter, functions[i].file}, i);
        if (!added) owner->second = kNone;
    }
    for (const auto& [key, owner] : owners) {
        if (owner != kNone) functions[owner].name = key.first;
    }
}

/// The profile's functions, where scripts keep only as much of their position as they need.
std::vector<Function> without_needless_positions(Profile& profile) {
    std::vector<Function> functions(profile.functions.begin(), profile.functions.end());
    shorten_if_distinct(functions, profile.strings, [](const std::string& name, size_t position) {
        size_t last = name.rfind(':');
        size_t before = name.find_last_not_of("0123456789", last - 1);
        bool has_column = before > position && before + 1 < last && name[before] == ':';
        return has_column ? name.substr(0, last) + "]" : name;
    });
    shorten_if_distinct(functions, profile.strings, [](const std::string& name, size_t position) {
        return name.substr(0, position);
    });
    return functions;
}

/// All copies of one build have the path of the first.
std::vector<std::string_view> paths_of_libraries(const Profile& profile) {
    StringTable builds;
    std::vector<std::string_view> path_of_build(1);
    std::vector<std::string_view> paths;
    for (const Library& library : profile.libraries) {
        Index build = builds.intern(as_text(library.identity.build_id));
        if (build == path_of_build.size()) path_of_build.emplace_back(library.path);
        paths.push_back(build != 0 ? path_of_build[build] : library.path);
    }
    return paths;
}

bool is_program(std::string_view path) {
    std::string name = to_upper(tail_of(path, 1));
    return !name.empty() && !name.starts_with('[') && name.find(".SO") == std::string::npos &&
           !name.ends_with(".DLL") && !name.ends_with(".DYLIB");
}

/// The path of the program that has over three quarters of all programs' samples, if one has.
std::string_view main_program(const Profile& profile, std::span<const std::string_view> paths) {
    StringTable programs;
    std::vector<Index> program_of_library;
    for (std::string_view path : paths)
        program_of_library.push_back(is_program(path) ? programs.intern(path) : 0);
    std::vector<Index> program_of_stack;
    for (const Stack& stack : profile.stacks) {
        Index library = profile.functions[profile.frames[stack.frame].function].library;
        Index outer = stack.parent != kNone ? program_of_stack[stack.parent] : 0;
        program_of_stack.push_back(outer != 0 || library == kNone ? outer
                                                                  : program_of_library[library]);
    }
    std::vector<uint64_t> counts(programs.size());
    uint64_t total = 0;
    for (const Thread& thread : profile.threads) {
        for (size_t row = 0; row < thread.samples.stack.size(); row++) {
            Index stack = thread.samples.stack[row];
            if (stack == kNone || program_of_stack[stack] == 0) continue;
            uint64_t count = std::max<uint64_t>(thread.samples.count_at(row), 1);
            counts[program_of_stack[stack]] += count;
            total += count;
        }
    }
    for (size_t library = 0; library < paths.size(); library++) {
        if (4 * counts[program_of_library[library]] > 3 * total) return paths[library];
    }
    return {};
}

}  // namespace

std::string qualified(std::string_view name, std::string_view qualifier) {
    // Such as "[vdso]".
    if (qualifier.starts_with('[') && qualifier.ends_with(']'))
        return format("{} {}", name, qualifier);
    return format("{} [{}]", name, qualifier);
}

std::string name_by_address(std::string_view module, ImageAddress start) {
    return format("{}+{:#x}", module, raw(start));
}

std::string name_with_position(const journal::ScriptEvent& script) {
    if (script.line == 0 || script.file.empty()) return script.name;
    std::string position = format("{}:{}", tail_of(script.file, 1), script.line);
    if (script.column != 0) position += format(":{}", script.column);
    return qualified(script.name, position);
}

void qualify_by_file(Profile& profile) {
    StringTable& strings = profile.strings;
    // By their plain names, so that an inlined copy of a function meets the one that has a symbol.
    Interned<Function> plain;
    std::vector<Index> plain_of;
    std::vector<bool> is_qualified;
    for (Function function : without_needless_positions(profile)) {
        std::string name = strings[function.name];
        std::string ending = qualified("", tail_of(strings[function.file], 1));
        bool has_qualifier = function.file != 0 && name.ends_with(ending);
        if (has_qualifier) function.name = strings.intern(name.erase(name.size() - ending.size()));
        plain_of.push_back(plain.intern(function));
        is_qualified.resize(plain.size());
        if (has_qualifier) is_qualified[plain_of.back()] = true;
    }

    Families families;
    for (Index i = 0; i < plain.size(); i++) {
        if (plain[i].file != 0) families[{plain[i].name, plain[i].library}].push_back(i);
    }
    std::vector<Function> renamed = plain.release();
    for (Function& function : renamed) {
        // Only some of a function's code may have debug info, as only some of a JIT's tiers do.
        auto family = families.find({function.name, function.library});
        if (function.file == 0 && function.library != kNone && family != families.end() &&
            family->second.size() == 1 && !is_qualified[family->second[0]])
            function.file = renamed[family->second[0]].file;
    }
    for (const auto& [key, members] : families) {
        if (members.size() == 1 && !is_qualified[members[0]]) continue;
        // A global function keeps its name beside static ones, which come qualified.
        bool has_one_plain =
            std::ranges::count_if(members, [&](Index i) { return !is_qualified[i]; }) == 1;
        std::vector<std::string_view> paths;
        for (Index i : members) paths.emplace_back(strings[renamed[i].file]);
        std::vector<std::string> names;
        for (std::string_view tail : distinct_tails(paths))
            names.push_back(qualified(strings[key.first], tail));
        for (size_t i = 0; i < members.size(); i++) {
            if (is_qualified[members[i]] || !has_one_plain)
                renamed[members[i]].name = strings.intern(names[i]);
        }
    }

    profile.functions = {};
    std::vector<Index>& moved_to = plain_of;
    for (Index& function : moved_to) function = profile.functions.intern(renamed[function]);
    for (Frame& frame : profile.frames) frame.function = moved_to[frame.function];
    for (auto& [function, cut] : std::exchange(profile.cuts, {}))
        profile.cuts.try_emplace(moved_to[function], std::move(cut));
}

std::vector<std::string> names_across_libraries(const Profile& profile) {
    std::vector<std::string_view> homes = paths_of_libraries(profile);
    auto path_of = [&](Index function) {
        Index library = profile.functions[function].library;
        return library != kNone ? homes[library] : "";
    };
    std::vector<std::string> names;
    Families families;
    for (Index function = 0; function < profile.functions.size(); function++) {
        names.push_back(profile.function_name(function));
        if (!path_of(function).empty())
            families[{profile.functions[function].name, kNone}].push_back(function);
    }
    std::optional<std::string_view> program;
    for (const auto& [key, members] : families) {
        if (members.size() == 1) continue;
        // Two builds at one path are the same library.
        StringTable known;
        std::vector<std::string_view> paths;
        for (Index function : members) {
            if (known.intern(path_of(function)) > paths.size()) paths.push_back(path_of(function));
        }
        if (paths.size() == 1) continue;
        if (!program) program = main_program(profile, homes);
        std::vector<std::string_view> tails = distinct_tails(paths);
        for (Index function : members) {
            if (std::string_view path = path_of(function); path != *program)
                names[function] = qualified(names[function], tails[known.find(path) - 1]);
        }
    }
    return names;
}

}  // namespace sonde::profile
