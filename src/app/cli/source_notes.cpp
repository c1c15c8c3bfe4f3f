#include "app/cli/source_notes.hpp"

namespace sonde::cli {

void note_newer_sources(const debuginfo::SourceRoots& roots,
                        std::span<const std::string_view> paths, Console& console) {
    constexpr size_t kMostNamed = 3;
    Interned<std::string_view> distinct;
    for (std::string_view path : paths) distinct.intern(path);
    std::string list;
    size_t count = 0;
    for (std::string_view path : distinct) {
        if (roots.is_newer(path) && count++ < kMostNamed)
            list += format("{}{}", list.empty() ? "" : ", ", path);
    }
    if (count > kMostNamed) list += " and " + counted(count - kMostNamed, "more file");
    if (count != 0)
        console.note(format("warning: {} {} newer than the program, so {} lines may have moved",
                            list, count == 1 ? "is" : "are", count == 1 ? "its" : "their"));
}

}  // namespace sonde::cli
