#include <algorithm>

#include "debuginfo/by_path.hpp"
#include "debuginfo/symbolizer.hpp"

namespace sonde::debuginfo {
namespace {

using namespace profile;
using journal::ModuleKind;

struct Use {
    Interned<uint64_t> addresses;
    bool has_lines = false;
    bool lacks_names = false;
};

std::vector<Use> survey(const Profile& profile) {
    std::vector<Use> uses(profile.libraries.size());
    for (const Frame& frame : profile.frames) {
        Index library = profile.functions[frame.function].library;
        if (library == kNone || frame.address == Frame::kNoAddress) continue;
        Use& use = uses[library];
        if (frame.is_unnamed || frame.category != Category::kKernel)
            use.addresses.intern(raw(frame.address));
        use.has_lines = use.has_lines || frame.line != 0 || frame.inline_depth != 0;
        use.lacks_names = use.lacks_names || frame.is_unnamed;
    }
    return uses;
}

/// Other tools' pprof files have offsets in files, which only the binary turns into addresses.
void identify_binaries(Profile& profile, Finder& finder) {
    std::vector<Use> uses = survey(profile);
    std::vector<uint64_t> shifts(uses.size());
    for (size_t i = 0; i < uses.size(); i++) {
        Library& library = profile.libraries[i];
        if (library.kind != ModuleKind::kUnidentified || library.identity.build_id.empty() ||
            uses[i].has_lines || uses[i].addresses.size() == 0)
            continue;
        auto code = finder.find_code(library);
        uint64_t offset = uses[i].addresses[0];
        auto address = code ? locate_mapping(code->segments, FileOffset{offset}, 1) : std::nullopt;
        if (!address) continue;
        library.kind = ModuleKind::kBinary;
        library.code_shift = shifts[i] = raw(*address) - offset;
    }
    shift_addresses(profile, shifts);
}

}  // namespace

void add_lines(Profile& profile, const Options& options, Feedback& feedback) {
    Finder finder(options, feedback);
    identify_binaries(profile, finder);
    std::vector<Use> uses = survey(profile);
    std::vector<SymbolSet> found(uses.size());
    std::vector<Query> queries;
    for (size_t i = 0; i < uses.size(); i++) {
        const Library& library = profile.libraries[i];
        const Use& use = uses[i];
        if (library.kind == ModuleKind::kBinary && !use.has_lines && use.addresses.size() != 0 &&
            (use.lacks_names || library.path != object::kVdsoPath))
            queries.push_back({library, {use.addresses.begin(), use.addresses.end()}, found[i]});
    }
    look_up(queries, finder, feedback);

    Recording& recording = profile.recording;
    for (const std::string& warning : finder.take_warnings()) recording.warn(warning);
    for (const Query& query : queries) {
        const Library& library = query.library;
        if (query.result.has_lines() || uses[&query.result - found.data()].lacks_names) {
            for (const std::string& warning : query.result.warnings) recording.warn(warning);
        } else if (options.symbol_folders.empty() || profile.lacks_symbols) {
            continue;
        } else if (library.identity.build_id.empty() && library.debug_id.empty()) {
            recording.warn(
                format("no lines for {}: it has no build id to find debug info by", library.path));
        } else {
            recording.warn(format(
                "no lines for {}: no usable debug info has its build id, {}", library.path,
                library.debug_id.empty() ? to_hex(library.identity.build_id) : library.debug_id));
        }
    }
    replace_symbols(profile, found);
    profile.lacks_symbols = false;
}

}  // namespace sonde::debuginfo
