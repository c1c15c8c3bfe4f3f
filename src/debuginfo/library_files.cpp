#include "debuginfo/library_files.hpp"

namespace sonde::debuginfo {

Result<LibraryFiles> LibraryFiles::find(const profile::Library& library,
                                        std::span<const tracking::HeldFile> held,
                                        const object::DebugFiles& debug_files) {
    LibraryFiles files;
    auto binary = tracking::open_mapped_binary(library.path, library.identity, held);
    if (binary) files.binary = *binary;
    if (!binary || !binary->has_dwarf()) {
        files.debug =
            debug_files.find(library.path, library.identity.build_id, binary ? &*binary : nullptr);
    }
    if (!binary && !files.debug) return binary.error();
    if (!files.richest().has_dwarf()) {
        if (binary && binary->source().file() == nullptr && library.path != object::kVdsoPath)
            files.warnings.emplace_back("no lines, because it has been overwritten");
        return files;
    }

    auto supplement = debug_files.find_supplement(
        files.richest(), files.debug ? files.debug->source().file()->path() : library.path);
    if (supplement) {
        files.supplement = *std::move(supplement);
        files.package = debug_files.find_package(library.path);
        files.has_usable_dwarf = true;
    } else {
        files.warnings.push_back("no lines, because " + supplement.error().message);
    }
    return files;
}

std::vector<const object::Elf*> LibraryFiles::all() const {
    std::vector<const object::Elf*> files;
    for (const auto* file : {&binary, &debug, &supplement, &package}) {
        if (*file) files.push_back(&**file);
    }
    return files;
}

}  // namespace sonde::debuginfo
