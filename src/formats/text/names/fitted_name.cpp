#include "formats/text/names/names.hpp"
#include "formats/text/names/syntax.hpp"

namespace sonde::formats {
namespace {

bool starts_character(char byte) { return (static_cast<uint8_t>(byte) & 0xc0) != 0x80; }

/// The first `count` characters.
std::string_view head_of(std::string_view text, size_t count) {
    size_t size = 0;
    while (size < text.size() && (!starts_character(text[size]) || count-- > 0)) size++;
    return text.substr(0, size);
}

/// Where each scope's name begins, and then the function's own. A lambda counts as a part of the
/// function around it. A path's folders count as its scopes.
std::vector<size_t> starts_of_parts(std::string_view name) {
    std::vector<size_t> starts{0};
    std::optional<names::Name> parsed = names::parse_name(name);
    if (!parsed) {
        bool is_path = name.find_first_of(" =") == std::string_view::npos;
        for (size_t i = 1; is_path && i < name.size(); i++) {
            if (name[i - 1] == '/') starts.push_back(i);
        }
        return starts;
    }
    const std::vector<names::Piece>& pieces = parsed->function.pieces;
    for (size_t i = 1; i < pieces.size(); i++) {
        if (pieces[i - 1].kind != names::Piece::Kind::kColons) continue;
        if (pieces[i].opening == "{") break;
        starts.push_back(static_cast<size_t>(pieces[i].text.data() - name.data()));
    }
    return starts;
}

}  // namespace

size_t count_characters(std::string_view text) {
    return static_cast<size_t>(std::ranges::count_if(text, starts_character));
}

std::string cut_to_width(std::string_view text, size_t width) {
    if (count_characters(text) <= width) return std::string(text);
    return width == 0 ? "" : std::string(head_of(text, width - 1)) + std::string(names::kEllipsis);
}

std::string fitted_name(std::string_view name, size_t width) {
    size_t length = count_characters(name);
    if (length <= width) return std::string(name);
    if (width == 0) return {};
    const std::string ellipsis(names::kEllipsis);
    std::vector<size_t> starts = starts_of_parts(name);
    // Template arguments are there to tell it from another function, so their class stays.
    size_t first_kept = 0;
    for (size_t start : starts) {
        if (name.substr(first_kept, start - first_kept).find('<') != std::string_view::npos) break;
        length -= count_characters(name.substr(first_kept, start - first_kept));
        first_kept = start;
        if (length < width) return ellipsis + std::string(name.substr(start));
    }
    std::string_view own = name.substr(starts.back());
    size_t own_length = count_characters(own);
    if (own_length >= width) return cut_to_width(own, width);
    return std::string(head_of(name.substr(first_kept), width - 1 - own_length)) + ellipsis +
           std::string(own);
}

}  // namespace sonde::formats
