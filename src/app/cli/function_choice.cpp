#include "app/cli/function_choice.hpp"

#include "formats/text/names/names.hpp"

namespace sonde::cli {
namespace {

enum class Match : uint8_t { kWhole, kLastParts, kAnyPart, kNone };

/// Programmers space types in many ways.
std::string without_blanks(std::string_view text) {
    std::string kept(trimmed(text));
    std::erase(kept, ' ');
    return kept;
}

/// Whether `name` has `text` from the start of one scope up to where its details begin.
bool has_as_last_parts(std::string_view name, std::string_view text) {
    for (size_t at = name.find(text); at != std::string_view::npos; at = name.find(text, at + 1)) {
        std::string_view before = name.substr(0, at);
        std::string_view after = name.substr(at + text.size());
        bool is_outside_brackets =
            std::ranges::count(before, '<') == std::ranges::count(before, '>') &&
            std::ranges::count(before, '(') == std::ranges::count(before, ')');
        if (is_outside_brackets && (at == 0 || before.ends_with("::") || before.ends_with('.')) &&
            (after.empty() || after.find_first_of("<([") == 0) &&
            after.find("::{") == std::string_view::npos)
            return true;
    }
    return false;
}

/// Whether `text` is some of the scopes of `name` and then its last part, as "Square::area" is for
/// Rust's "<Square as Shape>::area".
bool has_scopes_and_last_part(std::string_view name, std::string_view text) {
    size_t at = 0;
    for (size_t end = 0; (end = text.find("::")) != std::string_view::npos;
         text.remove_prefix(end + 2)) {
        at = name.find(text.substr(0, end), at);
        if (at == std::string_view::npos) return false;
        at += end;
    }
    return at != 0 && name.substr(at).ends_with(format("::{}", text));
}

Match match_of(std::string_view full, std::string_view brief, std::string_view text) {
    std::array<std::string, 4> names{without_blanks(full), without_blanks(brief),
                                     without_blanks(formats::typed_name(full)),
                                     without_blanks(formats::bare_name(full))};
    // The bare name is no whole one, since all instances of a template share it.
    if (std::ranges::count(std::span(names).first(3), text) != 0) return Match::kWhole;
    if (has_as_last_parts(names[1], text) || has_as_last_parts(names[3], text))
        return Match::kLastParts;
    std::string upper = to_upper(text);
    bool has_part = std::ranges::any_of(names, [&](const std::string& name) {
        return to_upper(name).find(upper) != std::string::npos;
    });
    return has_part || has_scopes_and_last_part(names[3], text) ? Match::kAnyPart : Match::kNone;
}

}  // namespace

std::vector<profile::Cost> find_functions(const profile::Profile& profile, Index metric,
                                          std::string_view text) {
    std::vector<std::string> brief = formats::short_names(profile);
    std::string wanted = without_blanks(text);
    std::vector<profile::Cost> found;
    Match best = Match::kAnyPart;
    for (const profile::Cost& cost : function_costs(profile, metric)) {
        Match match = match_of(profile.function_name(cost.key), brief[cost.key], wanted);
        if (match < best) found.clear();
        best = std::min(best, match);
        if (match == best) found.push_back(cost);
    }
    return found;
}

}  // namespace sonde::cli
