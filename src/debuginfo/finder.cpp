#include "debuginfo/finder.hpp"

#include "debuginfo/readers/breakpad.hpp"
#include "object/isolated.hpp"
#include "object/mach_o/mach_o.hpp"
#include "os/environment.hpp"
#include "os/files/paths.hpp"

namespace sonde::debuginfo {
namespace {

using object::Elf;
using object::ObjectFile;
using object::ObjectPointer;
using profile::Library;
using SourcePointer = std::shared_ptr<object::Source>;

std::vector<std::string> debug_roots(const Options& options) {
    std::vector<std::string> folders = options.symbol_folders;
    folders.emplace_back(object::kSystemDebugRoot);
    std::string perf_cache = environment_variable("PERF_BUILDID_DIR");
    std::string home = environment_variable("HOME");
    if (!perf_cache.empty() || !home.empty())
        folders.push_back(perf_cache.empty() ? home + "/.debug" : perf_cache);
    return folders;
}

/// A profile may know an ELF file only by its debug id.
Library with_build_id(Library library) {
    auto elf = library.debug_id.empty() ? Error{} : Elf::open_isolated(library.path);
    if (!elf || elf->build_id().empty() ||
        object::debug_id_of(elf->build_id(), 0) != library.debug_id)
        return library;
    library.identity = {elf->build_id()};
    library.debug_id.clear();
    return library;
}

/// A Windows binary, from a log that has not been merged.
bool is_known_by_code_id(const Library& library) {
    return library.is_pe_or_mach_o() && library.debug_id.empty();
}

Error not_found(const Library& library) {
    return fail("no file has its id, {}. Give a --symbol-dir or a symbol server",
                is_known_by_code_id(library) ? library.code_id : library.breakpad_id());
}

struct FileIds {
    Buffer build_id;
    /// Of a file that is not ELF.
    std::vector<std::string> others;

    static auto fields(auto& ids) { return std::tie(ids.build_id, ids.others); }
};

FileIds ids_of(const SourcePointer& source) {
    if (auto elf = Elf::parse(source)) return {elf->build_id(), {}};
    std::vector<std::string> ids{breakpad_id_of(*source)};
    for (const ObjectPointer& file : ObjectFile::parse_any(source))
        ids.insert(ids.end(), {file->ids().debug_id, to_upper(file->ids().code_id)});
    std::erase(ids, "");
    return {{}, std::move(ids)};
}

bool is_breakpad_file_for(const SourcePointer& source, const std::string& id) {
    auto found =
        object::isolated<std::string>(source->files(), [&] { return breakpad_id_of(*source); });
    return found && *found == id;
}

}  // namespace

Finder::Finder(const Options& options, Feedback& feedback)
    : options_(options),
      downloads_(options.timeout_seconds, feedback),
      debug_files_(debug_roots(options),
                   [this](const Buffer& id) { return download_elf(id, "debuginfo"); }) {
    for (const auto* folders :
         {&options.symbol_folders, &options.windows_stores, &options.breakpad_folders})
        std::ranges::for_each(*folders, trust_place);
    for (const auto* servers : {&options.debuginfod, &options.windows, &options.breakpad})
        trust_place(servers->cache);
    for (const std::string& folder : options.symbol_folders) offer_files_in(folder);
}

void Finder::offer_files_in(const std::string& folder) {
    constexpr size_t kMaxEntries = 20'000;
    // A process for each file would take too long, and a descriptor for each is too many.
    constexpr size_t kBatchSize = 128;
    std::vector<SourcePointer> batch;
    walk_folder(folder, kMaxEntries, [&](const std::string& path) {
        if (base_name(path) == ".build-id") return false;
        auto source = path.ends_with(".o") ? Error{} : object::Source::open(path);
        if (source) batch.push_back(*source);
        if (batch.size() == kBatchSize) offer(std::exchange(batch, {}));
        return true;
    });
    if (!batch.empty()) offer(batch);
}

void Finder::offer(const std::vector<SourcePointer>& sources) {
    std::vector<const File*> files;
    files.reserve(sources.size());
    for (const SourcePointer& source : sources) files.push_back(source->file());
    auto ids = object::isolated<std::vector<FileIds>>(files, [&] {
        std::vector<FileIds> found;
        std::ranges::transform(sources, std::back_inserter(found), ids_of);
        return found;
    });
    for (size_t i = 0; ids && i < std::min(ids->size(), files.size()); i++) {
        const auto& [build_id, others] = (*ids)[i];
        if (!build_id.empty()) debug_files_.offer(build_id, files[i]->path());
        for (const std::string& id : others) offered_.emplace(id, files[i]->path());
    }
}

std::optional<Elf> Finder::download_elf(const Buffer& build_id, std::string_view part) {
    auto parse = [&](const SourcePointer& source) -> std::optional<Elf> {
        auto elf = source ? Elf::parse_isolated(source) : Error{};
        return elf && elf->build_id() == build_id ? std::optional(*std::move(elf)) : std::nullopt;
    };
    return parse(
        downloads_.get({"debuginfod",
                        options_.debuginfod,
                        {"buildid", to_hex(build_id), std::string(part)},
                        title_,
                        [&](const SourcePointer& source) { return parse(source).has_value(); }}));
}

ObjectPointer Finder::find_pe_or_mach_o(const Library& library, Role role) {
    auto pick = [&](const SourcePointer& source) -> ObjectPointer {
        if (!source) return nullptr;
        for (const ObjectPointer& file : ObjectFile::parse_any(source)) {
            // A dSYM has sections of code, but not their content.
            bool has_role = role == Role::kBinary
                                ? std::ranges::any_of(file->segments(), &object::Segment::is_code)
                                : file->kind() == object::Kind::kPdb || file->has_dwarf();
            if (has_role && library.matches(file->ids())) return file;
        }
        return nullptr;
    };
    std::string name(role == Role::kBinary ? object::file_name(library.path)
                                           : library.debug_name());
    const std::string& id = role == Role::kBinary ? library.code_id : library.debug_id;
    std::string in_bundle = format(".dSYM/Contents/Resources/DWARF/{}", name);
    std::vector<std::string> paths{library.path, library.debug_path, library.path + in_bundle,
                                   format("{}/{}", folder_name(library.path), name)};
    std::vector<std::string> folders = options_.symbol_folders;
    folders.insert(folders.end(), options_.windows_stores.begin(), options_.windows_stores.end());
    for (const std::string& folder : folders) {
        for (const std::string& path : {name, name + in_bundle, format("{0}/{1}/{0}", name, id)})
            paths.push_back(format("{}/{}", folder, path));
    }
    for (auto [at, end] =
             offered_.equal_range(library.debug_id.empty() ? to_upper(id) : library.debug_id);
         at != end; ++at)
        paths.push_back(at->second);
    for (const std::string& path : paths) {
        auto source = object::Source::open(path);
        if (auto file = source ? pick(*source) : nullptr) return file;
    }
    if (!library.debug_id.empty() && !to_upper(library.debug_name()).ends_with(".PDB")) {
        auto system = role == Role::kBinary ? object::MachO::open_system_library(library.debug_id)
                                            : std::nullopt;
        return system ? std::make_shared<object::MachO>(*std::move(system)) : nullptr;
    }
    return pick(downloads_.get(
        {"windows", options_.windows, {name, id, name}, title_, [&](const SourcePointer& source) {
             return pick(source) != nullptr;
         }}));
}

SourcePointer Finder::find_breakpad(const Library& library) {
    if (library.debug_id.empty() && library.identity.build_id.empty()) return nullptr;
    std::string id = library.breakpad_id();
    std::string name(library.debug_name());
    std::string file =
        name.substr(0, name.size() - (to_upper(name).ends_with(".PDB") ? 4 : 0)) + ".sym";
    auto is_right = [&](const SourcePointer& source) { return is_breakpad_file_for(source, id); };
    std::vector<std::string> paths;
    for (const std::string& folder : options_.breakpad_folders) {
        paths.push_back(format("{}/{}/{}/{}", folder, name, id, file));
        paths.push_back(format("{}/{}", folder, file));
    }
    for (auto [at, end] = offered_.equal_range(id); at != end; ++at) paths.push_back(at->second);
    for (const std::string& path : paths) {
        if (auto source = object::Source::open(path); source && is_right(*source)) return *source;
    }
    return downloads_.get({"breakpad", options_.breakpad, {name, id, file}, title_, is_right});
}

Result<SymbolSource> Finder::find_native_symbols(const Library& library) {
    if (is_known_by_code_id(library)) {
        auto binary = find_pe_or_mach_o(library, Role::kBinary);
        if (!binary) return not_found(library);
        Library whole = library;
        whole.debug_id = binary->ids().debug_id;
        whole.debug_path = binary->ids().debug_path;
        auto debug = binary->has_dwarf()      ? binary
                     : whole.debug_id.empty() ? nullptr
                                              : find_pe_or_mach_o(whole, Role::kDebugInfo);
        return source_of(binary, debug);
    }
    if (library.debug_id.empty()) {
        SONDE_ASSIGN(LibraryFiles files,
                     LibraryFiles::find(library, options_.held_files, debug_files_));
        return source_of(std::move(files));
    }
    auto debug = find_pe_or_mach_o(library, Role::kDebugInfo);
    auto binary = find_pe_or_mach_o(library, Role::kBinary);
    if (!debug && !binary) return not_found(library);
    return source_of(binary, debug);
}

Result<SymbolSource> Finder::find_symbols(const Library& library) {
    title_ = object::file_name(library.path);
    Result<SymbolSource> native = find_native_symbols(with_build_id(library));
    if (native && native->has_debug_info) return native;
    SourcePointer breakpad = find_breakpad(library);
    return breakpad ? source_of_breakpad(breakpad) : native;
}

Result<Code> Finder::find_code(Library library) {
    title_ = object::file_name(library.path);
    library = with_build_id(std::move(library));
    if (!library.debug_id.empty() || is_known_by_code_id(library)) {
        auto file = find_pe_or_mach_o(library, Role::kBinary);
        if (!file) return not_found(library);
        return Code{file->shared_source(), file->segments(), file->cpu(), file};
    }
    SONDE_ASSIGN(Elf elf, find_elf(library.path, library.identity));
    return Code{elf.shared_source(), elf.segments(), elf.cpu(), std::make_shared<Elf>(elf)};
}

Result<Elf> Finder::find_elf(const std::string& path, const journal::Identity& identity) {
    title_ = object::file_name(path);
    auto elf = object::open_identified(path, identity);
    if (elf || identity.build_id.empty()) return elf;
    auto copy = debug_files_.find_copy(identity.build_id);
    if (!copy) copy = download_elf(identity.build_id, "executable");
    return copy ? Result(*std::move(copy)) : elf;
}

}  // namespace sonde::debuginfo
