#include "formats/listing/labels.hpp"

#include "formats/text/names/names.hpp"

namespace sonde::formats {

ListingLabels::ListingLabels(const profile::Profile& profile, const profile::Listing& listing,
                             const SourceTexts& sources, const TextOptions& options)
    : listing_(listing), first_string_(profile.functions.size()) {
    // Code that was never sampled has functions that the profile lacks. They are shortened with
    // the others, so that no two read the same.
    std::vector<std::string_view> full;
    for (const profile::Function& function : profile.functions)
        full.emplace_back(profile.strings[function.name]);
    full.insert(full.end(), listing.strings.begin(), listing.strings.end());
    names_ =
        options.full_names ? std::vector<std::string>(full.begin(), full.end()) : short_names(full);
    for (const auto& [file, text] : sources) {
        std::vector<std::string_view>& lines = lines_[file];
        for (std::string_view rest = without_byte_order_mark(text); !rest.empty();)
            lines.push_back(take_until(rest, '\n'));
    }
}

std::string ListingLabels::place(const profile::Listing::Level& level) const {
    if (level.line == 0) return "(no line)";
    return printable(format("{}:{}", object::file_name(listing_.strings[level.file]), level.line));
}

std::string ListingLabels::source_line(const profile::Listing::Level& level) const {
    constexpr size_t kTabWidth = 4;
    // Generated code can have all of a program on one line.
    constexpr size_t kLongest = 500;
    auto lines = lines_.find(level.file);
    if (lines == lines_.end() || level.line == 0 || level.line > lines->second.size()) return {};
    std::string_view line = lines->second[level.line - 1];
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    std::string text;
    for (char character : line.substr(0, 4 * kLongest)) {
        if (character == '\t') {
            text.append(kTabWidth - count_characters(text) % kTabWidth, ' ');
        } else {
            text += character;
        }
    }
    return cut_to_width(printable(text), kLongest);
}

}  // namespace sonde::formats
