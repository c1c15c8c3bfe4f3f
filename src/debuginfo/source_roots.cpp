#include "debuginfo/source_roots.hpp"

#include <algorithm>
#include <map>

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
uint64_t digest_of(std::string_view text) {
    uint64_t digest = 0xcbf29ce484222325;
    for (uint8_t byte : as_bytes(text)) digest = (digest ^ byte) * 0x100000001b3;
    return digest;
}

}  // namespace

SourceRoots::SourceRoots(std::span<const std::string> folders) : are_given_(!folders.empty()) {
    const std::vector<std::string> usual{".", kIncludeFolders[0], kIncludeFolders[1]};
    for (const std::string& folder : are_given_ ? folders : usual) {
        trust_place(folder);
        std::string root = resolved_path(folder);
        if (!root.empty() && (are_given_ || !base_name(root).empty()))
            roots_.push_back(join_path(root, ""));
    }
}

bool SourceRoots::covers(std::string_view resolved) const {
    // The working folder may be the home folder, whose hidden files hold keys and tokens.
    return std::ranges::any_of(roots_, [&](const std::string& root) {
        return resolved.starts_with(root) &&
               resolved.find(format("{}.", kSeparators[0]), root.size() - 1) == std::string::npos;
    });
}

void SourceRoots::vouch_for_scripts(profile::Profile& profile) const {
    // A target chooses the paths, and may name one large file in many ways.
    uint64_t bytes_read = 0;
    std::vector<bool> is_done(profile.strings.size());
    for (const profile::Frame& frame : profile.frames) {
        for (Index file : {frame.file, profile.functions[frame.function].file}) {
            if (is_done[file] || bytes_read > kMaxEmbedded) continue;
            is_done[file] = true;
            const std::string& path = profile.strings[file];
            auto text = has_ending_among(path, kScriptEndings) ? read(path) : Error{};
            if (!text) continue;
            bytes_read += text->size();
            profile.recording.source_digests.insert(digest_of(*text));
        }
    }
}

void SourceRoots::distrust(const profile::Profile& profile, const Options& options) {
    if (are_given_) return;
    script_digests_ = profile.recording.source_digests;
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
           (has_ending_among(resolved, kScriptEndings) &&
            script_digests_.contains(digest_of(text))) ||
           (!unconfirmed_->contains(path) && has_ending_among(resolved, kCompiledEndings));
}

Result<std::string> SourceRoots::read_exactly(const std::string& path) const {
    Error refusal = fail("it is no source file under {}",
                         are_given_ ? "a --source-dir" : "the working folder. Give --source-dir");
    std::string resolved = is_trusted_place(path) ? resolved_path(path) : "";
    if (!covers(resolved)) return refusal;
    SONDE_ASSIGN(File file, File::open_untrusted(resolved));
    // A folder on the way may have been swapped for a link meanwhile.
    if (resolved_path(file) != resolved) return refusal;
    SONDE_ASSIGN(Buffer bytes, read_up_to(file, kMaxFileSize + 1));
    if (bytes.size() > kMaxFileSize) return fail("it is over {}", size_text(kMaxFileSize));
    if (std::ranges::count(bytes, 0) != 0) return fail("it is not text");
    if (!is_credible(path, resolved, as_text(bytes)))
        return fail(
            "nothing shows that it is the source code that this program had. Give --source-dir");
    return std::string(as_text(bytes));
}

Result<std::string> SourceRoots::read(std::string_view path) const {
    constexpr size_t kMaxPath = 4 * kKiB;
    if (path.size() > kMaxPath || path.find('\0') != std::string_view::npos)
        return fail("it is no path");
    std::string whole(path);
    Result<std::string> text = read_exactly(whole);
    if (text || !are_given_) return text;
    // It was built elsewhere. The longest tail is the least likely to be another file.
    std::ranges::replace(whole, '\\', '/');
    for (std::string_view tail = whole; !tail.empty(); take_until(tail, '/')) {
        for (const std::string& root : roots_) {
            if (auto moved = read_exactly(root + std::string(tail))) return moved;
        }
    }
    return text;
}

void SourceRoots::embed(profile::Profile& profile, Index metric) const {
    uint64_t quota = kMaxEmbedded;
    auto file_of = [&](Index frame) {
        return profile.frames[frame].line != 0 ? profile.frames[frame].file : 0;
    };
    for (const profile::Cost& cost : costs_by(profile, metric, profile.strings.size(), file_of)) {
        auto text = cost.key != 0 ? read(profile.strings[cost.key]) : Error{};
        if (!text || text->size() > quota) continue;
        quota -= text->size();
        profile.sources[cost.key] = *std::move(text);
    }
}

}  // namespace sonde::debuginfo
