#include "session/encoding.hpp"

namespace sonde::session {

Result<Encoding> Encoding::of(std::string_view path, std::span<const formats::Format> formats) {
    if (path.ends_with(journal::kJournalEnding))
        return Encoding{.ending = std::string(journal::kJournalEnding)};
    const formats::Format* chosen = formats::format_for(path, formats);
    if (chosen == nullptr) {
        return fail("cannot tell which format \"{}\" should have. Use one of the endings {} or {}",
                    path, formats::known_endings(formats), journal::kJournalEnding);
    }
    std::string_view gzip = path.ends_with(formats::kGzipEnding) ? formats::kGzipEnding : "";
    return Encoding{chosen, sonde::format("{}{}", chosen->ending, gzip)};
}

Result<> Encoding::write(const profile::Profile& profile, Output& output) const {
    return formats::write_as(ending, output,
                             [&](Output& plain) { return format->write(profile, {}, plain); });
}

}  // namespace sonde::session
