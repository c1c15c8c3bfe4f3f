#include "debuginfo/source_roots.hpp"

#include <algorithm>
#include <map>

#include "base/utf16.hpp"
#include "debuginfo/symbolizer.hpp"
#include "os/files/paths.hpp"
#include "profile/costs.hpp"

namespace sonde::debuginfo {
namespace {

constexpr std::array kIncludeFolders{"/usr/include", "/usr/local/include"};
/// Of the languages whose frames Sonde records without debug info.
constexpr std::string_view kScriptEndings = "rb rake ru erb js mjs cjs ts java";
constexpr std::string_view kCompiledEndings =
    "c h cc hh cpp hpp cxx hxx c++ h++ cppm ixx inc inl ipp tcc tpp def cu cuh m mm s asm l y rs "
    "go zig d swift nim cr v odin kt cs f for f77 f90 f95 f03 f08 adb ads pas pp ml hs pyx";

bool has_ending_among(std::string_view path, std::string_view endings) {
    std::string name = to_upper(base_name(path));
    while (!endings.empty()) {
        if (name.ends_with("." + to_upper(take_word(endings)))) return true;
    }
    return false;
}

bool is_system_header(std::string_view resolved) {
    return std::ranges::any_of(kIncludeFolders, [&](const char* folder) {
        return resolved.starts_with(join_path(folder, ""));
    });
}

/// FNV-1a. Its 64 bits cannot be guessed by someone who does not have the text.
uint64_t digest_of(std::string_view text, uint64_t digest = 0xcbf29ce484222325) {
    for (uint8_t byte : as_bytes(text)) digest = (digest ^ byte) * 0x100000001b3;
    return digest;
}

/// A profile has two digests of a file: this one, which says that the recorder has seen the file,
/// and one that continues it over the text.
uint64_t digest_of_path(std::string_view path) { return digest_of("\n", digest_of(path)); }

/// No later than `recorded_at`.
Nanoseconds time_of_build(const profile::Library& library, Nanoseconds recorded_at) {
    bool has_file = library.kind == journal::ModuleKind::kBinary && is_trusted_place(library.path);
    auto file = has_file ? File::open_untrusted(library.path) : Error{};
    auto status = file ? file->status() : Error{};
    return status ? std::min(status->modified, recorded_at) : recorded_at;
}

/// Compilers end a line at a lone CR too, and MSVC reads UTF-16 that has a byte-order mark.
Result<std::string> read_text(File& file) {
    constexpr uint64_t kLargest = SourceRoots::kMaxFileSize;
    SONDE_ASSIGN(Buffer bytes, read_up_to(file, kLargest + 1));
    if (bytes.size() > kLargest) return fail("it is over {}", size_text(kLargest));
    std::string text(as_text(bytes));
    if (bool is_big_endian = text.starts_with("\xfe\xff");
        is_big_endian || text.starts_with("\xff\xfe")) {
        std::u16string units;
        for (size_t i = 2; i + 1 < bytes.size(); i += 2)
            units += static_cast<char16_t>(is_big_endian ? bytes[i] << 8 | bytes[i + 1]
                                                         : bytes[i + 1] << 8 | bytes[i]);
        text = from_utf16(units);
    }
    if (text.find('\0') != std::string::npos) return fail("it is not text");
    if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
    return text;
}

/// How many of the last names of two paths are the same.
size_t common_tail(std::string_view one, std::string_view other) {
    auto is_separator = [](char letter) { return letter == '/' || letter == '\\'; };
    std::string padded = format("/{}", one);
    std::string other_padded = format("/{}", other);
    auto [end, other_end] = std::mismatch(
        padded.rbegin(), padded.rend(), other_padded.rbegin(), other_padded.rend(),
        [&](char a, char b) { return a == b || (is_separator(a) && is_separator(b)); });
    return static_cast<size_t>(std::count_if(padded.rbegin(), end, is_separator));
}

}  // namespace

SourceRoots::SourceRoots(std::span<const std::string> folders, const profile::Profile& profile)
    : are_given_(!folders.empty()),
      recorded_at_(profile.recording.wall_start != 0 ? profile.recording.wall_start : INT64_MAX),
      digests_(profile.recording.source_digests) {
    HashMap<Index, Nanoseconds> built{{kNone, recorded_at_}};
    HashMap<Index, Use> by_file;
    for (const profile::Frame& frame : profile.frames) {
        const profile::Function& function = profile.functions[frame.function];
        if (frame.file == 0 && function.file == 0) continue;
        auto [time, is_new] = built.try_emplace(function.library);
        if (is_new) time->second = time_of_build(profile.libraries[function.library], recorded_at_);
        for (Index file : {frame.file, function.file})
            by_file[file].read_by = std::min(by_file[file].read_by, time->second);
        by_file[frame.file].last_line = std::max(by_file[frame.file].last_line, frame.line);
    }
    for (const auto& [file, use] : by_file) uses_[profile.strings[file]] = use;

    const std::vector<std::string> usual{".", kIncludeFolders[0], kIncludeFolders[1]};
    for (const std::string& folder : are_given_ ? folders : usual) {
        trust_place(folder);
        std::string root = resolved_path(folder);
        if (!root.empty() && (are_given_ || !base_name(root).empty()))
            roots_.push_back(join_path(root, ""));
    }
}

void SourceRoots::add_uses(const profile::Profile& profile, const profile::Listing& listing) {
    Nanoseconds built =
        time_of_build(profile.libraries[profile.functions[listing.function].library], recorded_at_);
    for (const profile::Listing::Instruction& instruction : listing.instructions) {
        for (const profile::Listing::Level& level : instruction.levels) {
            Use& use = uses_[listing.strings[level.file]];
            use = {std::min(use.read_by, built), std::max(use.last_line, level.line)};
        }
    }
}

bool SourceRoots::covers(std::string_view resolved) const {
    // The working folder may be the home folder, whose hidden files hold keys and tokens.
    return std::ranges::any_of(roots_, [&](const std::string& root) {
        return resolved.starts_with(root) &&
               resolved.find(format("{}.", kSeparators[0]), root.size() - 1) == std::string::npos;
    });
}

void SourceRoots::vouch(profile::Profile& profile) const {
    // A target chooses the paths, and may name one large file in many ways.
    uint64_t bytes_read = 0;
    for (const auto& [path, use] : uses_) {
        bool is_source =
            has_ending_among(path, kScriptEndings) || has_ending_among(path, kCompiledEndings);
        auto text = is_source && !is_system_header(path) ? read(path) : Error{};
        if (!text) continue;
        uint64_t of_path = digest_of_path(path);
        profile.recording.source_digests.insert({of_path, digest_of(*text, of_path)});
        bytes_read += text->size();
        if (bytes_read > kMaxEmbedded) break;
    }
}

void SourceRoots::distrust(const profile::Profile& profile, const Options& options) {
    if (are_given_) return;
    // For each library, one address in each of its files.
    std::map<Index, std::map<Index, uint64_t>> claims;
    for (const profile::Frame& frame : profile.frames) {
        const profile::Function& function = profile.functions[frame.function];
        for (Index file : {frame.file, function.file})
            claims[function.library].try_emplace(file, raw(frame.address));
    }
    unconfirmed_.emplace();
    std::set<std::string> confirmed;
    Feedback quiet;
    Finder finder(options, quiet);
    for (const auto& [library, files] : claims) {
        Interned<uint64_t> addresses;
        for (auto [file, address] : files) {
            std::string path(profile.strings[file]);
            unconfirmed_->insert(path);
            std::string resolved = is_trusted_place(path) ? resolved_path(path) : "";
            if (covers(resolved) && !is_system_header(resolved)) addresses.intern(address);
        }
        if (addresses.size() == 0 || library == kNone ||
            profile.libraries[library].kind != journal::ModuleKind::kBinary)
            continue;
        profile::SymbolSet found;
        look_up(std::array{Query{
                    profile.libraries[library], {addresses.begin(), addresses.end()}, found}},
                finder, quiet);
        for (auto [file, address] : files) {
            if (found.strings.find(profile.strings[file]) != kNone)
                confirmed.emplace(profile.strings[file]);
        }
    }
    for (const std::string& path : confirmed) unconfirmed_->erase(path);
}

bool SourceRoots::is_credible(const std::string& path, std::string_view resolved,
                              std::string_view text) const {
    // The library may have come with the profile, so its word counts only for source code.
    return !unconfirmed_ || is_system_header(resolved) ||
           // Older profiles have the digests of their scripts' texts alone.
           (has_ending_among(resolved, kScriptEndings) && digests_.contains(digest_of(text))) ||
           (!unconfirmed_->contains(path) && has_ending_among(resolved, kCompiledEndings));
}

/// Whether another of the profile's files fits the file at `place` as well as `path` does.
bool SourceRoots::has_rival(std::string_view path, std::string_view place) const {
    size_t own = common_tail(path, place);
    return std::ranges::any_of(uses_, [&](const auto& use) {
        std::string_view other = use.first;
        if (!other.ends_with(object::file_name(path))) return false;
        // A relative path may be another name for the same file.
        return !other.ends_with(path) && !path.ends_with(other) && common_tail(other, place) >= own;
    });
}

Result<File> SourceRoots::open(const std::string& place) const {
    Error refusal = fail("it is no source file under {}",
                         are_given_ ? "a --source-dir" : "the working folder. Give --source-dir");
    std::string resolved = is_trusted_place(place) ? resolved_path(place) : "";
    if (!covers(resolved)) return refusal;
    SONDE_ASSIGN(File file, File::open_untrusted(resolved));
    // A folder on the way may have been swapped for a link meanwhile.
    if (resolved_path(file) != resolved) return refusal;
    return file;
}

Result<std::string> SourceRoots::read_at(const std::string& path, const std::string& place) const {
    SONDE_ASSIGN(File file, open(place));
    SONDE_ASSIGN(std::string text, read_text(file));
    if (digests_.contains(digest_of(text, digest_of_path(path)))) return text;
    if (digests_.contains(digest_of_path(path))) return fail("it has changed since the recording");
    if (!is_credible(path, resolved_path(file), text))
        return fail(
            "nothing shows that it is the source code that this program had. Give --source-dir");
    auto use = uses_.find(path);
    if (use == uses_.end()) return text;
    if (use->second.last_line > std::ranges::count(text, '\n') + 1)
        return fail("it has fewer lines than the program's source had");
    if (place != path && has_rival(path, place))
        return fail("{} could as well be another of the program's files", place);
    // A fresh checkout is newer too, so the user's word counts for more.
    SONDE_ASSIGN(FileStatus status, file.status());
    if (!are_given_ && status.modified > use->second.read_by)
        return fail("it is newer than the program. If it is unchanged, give --source-dir");
    return text;
}

std::vector<std::string> SourceRoots::places_of(std::string_view path) const {
    constexpr size_t kMaxPath = 4 * kKiB;
    if (path.size() > kMaxPath || path.find('\0') != std::string_view::npos) return {};
    std::string whole(path);
    std::vector<std::string> places{whole};
    // It may have been built elsewhere. The longest tail is the least likely to be another file.
    std::ranges::replace(whole, '\\', '/');
    for (std::string_view tail = whole; are_given_ && !tail.empty(); take_until(tail, '/')) {
        for (const std::string& root : roots_) places.push_back(root + std::string(tail));
    }
    return places;
}

Result<std::string> SourceRoots::read(std::string_view path) const {
    std::optional<Error> refusal;
    for (const std::string& place : places_of(path)) {
        auto text = read_at(std::string(path), place);
        if (text) return text;
        // What is wrong with a file that is there says more than that another place has none.
        if (!refusal || (place != path && !open(std::string(path)) && open(place)))
            refusal = text.error();
    }
    return refusal.value_or(fail("it is no path"));
}

bool SourceRoots::is_newer(std::string_view path) const {
    auto use = uses_.find(path);
    if (use == uses_.end()) return false;
    for (const std::string& place : places_of(path)) {
        auto file = place == path || !has_rival(path, place) ? open(place) : Error{};
        auto status = file ? file->status() : Error{};
        if (!status) continue;
        if (status->modified <= use->second.read_by) return false;
        // A file that still has the text that the recorder saw may only have been checked out
        // again.
        auto text = status->modified > recorded_at_ ? read_text(*file) : Error{};
        return !text || !digests_.contains(digest_of(*text, digest_of_path(path)));
    }
    return false;
}

void SourceRoots::embed(profile::Profile& profile, Index metric) const {
    uint64_t quota = kMaxEmbedded;
    auto file_of = [&](Index frame) {
        return profile.frames[frame].line != 0 ? profile.frames[frame].file : 0;
    };
    Interned<Index> files;
    auto add_files = [&](Index counted) {
        for (const profile::Cost& cost :
             costs_by(profile, counted, profile.strings.size(), file_of))
            files.intern(cost.key);
    };
    add_files(metric);
    for (Index other = 0; other < profile.metrics.size(); other++) {
        if (other != metric) add_files(other);
    }
    for (Index file : files) {
        if (file == 0) continue;
        auto text = read(profile.strings[file]);
        if (text && text->size() > quota)
            text = fail("the page has {} of source text already", size_text(kMaxEmbedded));
        if (!text) {
            profile.source_refusals[file] = text.error().message;
            continue;
        }
        quota -= text->size();
        profile.sources[file] = *std::move(text);
        if (is_newer(profile.strings[file])) profile.newer_sources.insert(file);
    }
}

}  // namespace sonde::debuginfo
