#include "debuginfo/library_files.hpp"

#include <algorithm>

namespace sonde::debuginfo {
namespace {

Result<object::Elf> open_binary(const profile::Library& library,
                                std::span<const tracking::HeldFile> held) {
    const object::Elf* near_copy = nullptr;
    for (const auto& [path, elf] : held) {
        if (path != library.path || !elf.source().is_unchanged()) continue;
        if (library.identity == object::identity_of(elf)) return elf;
        // Such as a stripped one, in another container.
        if (near_copy == nullptr && object::has_identity(elf, library.identity)) near_copy = &elf;
    }
    if (near_copy != nullptr) return *near_copy;
    return object::open_identified(library.path, library.identity);
}

}  // namespace

Result<LibraryFiles> LibraryFiles::find(const profile::Library& library,
                                        std::span<const tracking::HeldFile> held,
                                        const object::DebugFiles& debug_files) {
    LibraryFiles files;
    auto binary = open_binary(library, held);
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
