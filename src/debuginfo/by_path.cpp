#include "debuginfo/by_path.hpp"

#include "object/identity.hpp"

namespace sonde::debuginfo {
namespace {

using namespace profile;
using journal::ModuleKind;
using SourcePointer = std::shared_ptr<object::Source>;

Result<SourcePointer> find_file(const Library& library, const Options& options,
                                Nanoseconds dumped_at) {
    if (library.path.empty()) {
        if (!options.program.empty()) return object::Source::open(options.program);
        return fail("the dump lists no mappings. If the program is no PIE, give it as --program");
    }
    constexpr std::string_view kDeleted = " (deleted)";
    std::string_view name = object::file_name(library.path);
    if (name.ends_with(kDeleted)) name.remove_suffix(kDeleted.size());
    if (object::file_name(options.program) == name) return object::Source::open(options.program);
    for (const std::string& folder : options.symbol_folders) {
        if (auto source = object::Source::open(format("{}/{}", folder, name))) return source;
    }
    // Overlay file systems put a number of their own in the upper half.
    auto source = object::Source::open(library.path);
    if (source && library.identity.inode != 0 && (*source)->status().modified <= dumped_at &&
        static_cast<uint32_t>((*source)->status().inode) ==
            static_cast<uint32_t>(library.identity.inode))
        return source;
    return fail(
        "it is missing, or may not be the file that was mapped. Give the right one's folder as "
        "--symbol-dir");
}

/// Returns what to add to its frames' addresses.
Result<uint64_t> identify(Library& library, const SourcePointer& source) {
    std::vector<object::ObjectPointer> files = object::ObjectFile::parse_any(source);
    const std::string& path = source->file()->path();
    if (const auto* elf = files.size() == 1 ? files[0]->as<object::Elf>() : nullptr) {
        std::optional<uint64_t> code_shift = elf->code_shift();
        if (!code_shift) return fail("{} has no code", path);
        uint64_t shift = library.path.empty()                  ? -elf->image_base()
                         : library.kind == ModuleKind::kBinary ? 0
                                                               : *code_shift;
        library = {ModuleKind::kBinary,       path, elf->cpu(),
                   object::identity_of(*elf), {},   *code_shift};
        return shift;
    }
    if (files.size() != 1 || files[0]->ids().debug_id.empty())
        return fail("{} is no binary with an id for its symbols", path);
    const object::ObjectFile& file = *files[0];
    uint64_t shift = library.path.empty() ? -file.image_base() : 0;
    library = {.path = path,
               .cpu = file.cpu(),
               .debug_id = file.ids().debug_id,
               .code_id = file.ids().code_id};
    return shift;
}

}  // namespace

void identify_by_path(Profile& profile, const Options& options, Nanoseconds dumped_at) {
    std::vector<uint64_t> shifts(profile.libraries.size());
    for (size_t i = 0; i < shifts.size(); i++) {
        Library& library = profile.libraries[i];
        if (!library.is_known_by_path) continue;
        auto source = find_file(library, options, dumped_at);
        auto shift = source ? identify(library, *source) : source.error();
        if (shift) {
            shifts[i] = *shift;
            continue;
        }
        library.kind = ModuleKind::kUnidentified;
        profile.recording.warn(format("no names for {}: {}",
                                      library.path.empty() ? "the program" : library.path,
                                      shift.error().message));
    }
    shift_addresses(profile, shifts);
}

void shift_addresses(Profile& profile, std::span<const uint64_t> shifts) {
    for (Frame& frame : profile.frames) {
        Index library = profile.functions[frame.function].library;
        if (library != kNone && frame.address != Frame::kNoAddress)
            frame.address = ImageAddress{raw(frame.address) + shifts[library]};
    }
}

}  // namespace sonde::debuginfo
