#include "symbols/source_roots.hpp"

#include <algorithm>

#include "base/paths.hpp"
#include "profile/costs.hpp"

namespace sonde::symbols {

SourceRoots::SourceRoots(std::span<const std::string> folders) : are_given_(!folders.empty()) {
    const std::vector<std::string> usual{".", "/usr/include", "/usr/local/include"};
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
    uint64_t room = kMaxEmbedded;
    auto file_of = [&](Index frame) {
        return profile.frames[frame].line != 0 ? profile.frames[frame].file : 0;
    };
    for (const profile::Cost& cost : costs_by(profile, metric, profile.strings.size(), file_of)) {
        auto text = cost.key != 0 ? read(profile.strings[cost.key]) : Error{};
        if (!text || text->size() > room) continue;
        room -= text->size();
        profile.sources[cost.key] = *std::move(text);
    }
}

}  // namespace sonde::symbols
