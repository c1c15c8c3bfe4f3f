#include "base/text.hpp"
#include "formats/text/names/distinguish.hpp"
#include "formats/text/names/names.hpp"
#include "formats/text/names/outline.hpp"

namespace sonde::formats {
namespace names {
namespace {

/// Parses a typed name, with all of it folded that can be.
std::optional<Name> parse_folded(std::string_view typed) {
    std::optional<Name> name = parse_name(typed);
    if (name) fold(name->function);
    return name;
}

/// A name's suffix, in two parts.
struct Suffix {
    /// What only a compiler cares for: the marks of clones, and Rust's hash.
    std::string_view marks;
    std::string rest;
};

Suffix split_suffix(std::string_view suffix) {
    constexpr std::string_view kSameCode = " [same code as ";
    constexpr size_t kHashDigits = 8;
    size_t size = 0;
    while (suffix.substr(size).starts_with(" [clone ") || suffix.substr(size).starts_with(" (."))
        size = std::min(suffix.find_first_of("])", size), suffix.size() - 1) + 1;
    if (suffix.size() == kHashDigits + 3 && suffix.starts_with(" [") &&
        parse_number(suffix.substr(2, kHashDigits), 16))
        size = suffix.size();
    std::string_view rest = suffix.substr(size);
    if (!rest.starts_with(kSameCode) || !rest.ends_with(']'))
        return {suffix.substr(0, size), std::string(rest)};
    std::string_view other = rest.substr(kSameCode.size(), rest.size() - kSameCode.size() - 1);
    std::string_view more = other.ends_with(" and others") ? " and others" : "";
    std::string typed = typed_name(other.substr(0, other.size() - more.size()));
    std::optional<Name> name = parse_folded(typed);
    return {suffix.substr(0, size),
            format("{}{}{}]", kSameCode, name ? outline_of(name->function) : typed, more)};
}

std::string text_of(const Name& name, bool has_marks) {
    Suffix suffix = split_suffix(name.suffix);
    return format("{}{}{}{}", name.prefix, outline_of(name.function), has_marks ? suffix.marks : "",
                  suffix.rest);
}

/// The numbers of the texts that occur more than once, in one list for each such text.
std::vector<std::vector<Index>> find_repeats(std::span<const std::string> texts) {
    Interned<std::string_view> distinct;
    std::vector<std::vector<Index>> lists;
    for (Index i = 0; i < texts.size(); i++) {
        Index list = distinct.intern(texts[i]);
        lists.resize(distinct.size());
        lists[list].push_back(i);
    }
    std::erase_if(lists, [](const std::vector<Index>& list) { return list.size() == 1; });
    return lists;
}

/// `family` lists those of the `typed` names that have the same text in `shown`.
void tell_family_apart(std::span<const Index> family, std::span<const std::string> typed,
                       std::span<std::string> shown) {
    std::vector<std::optional<Name>> members;
    members.reserve(family.size());
    for (Index i : family) members.push_back(parse_folded(typed[i]));
    std::vector<Phrase*> functions;
    for (std::optional<Name>& member : members) {
        if (member) functions.push_back(&member->function);
    }
    distinguish(functions);
    std::vector<std::string> texts(family.size());
    for (size_t i = 0; i < family.size(); i++)
        texts[i] = members[i] ? text_of(*members[i], false) : shown[family[i]];
    for (const std::vector<Index>& repeats : find_repeats(texts)) {
        for (Index i : repeats) {
            if (members[i]) texts[i] = text_of(*members[i], true);
        }
    }
    for (size_t i = 0; i < family.size(); i++) shown[family[i]] = std::move(texts[i]);
}

/// Numbers tell apart what is left, such as overloads that differ only in their results.
void number_repeats(std::span<const std::string_view> full, std::span<std::string> shown) {
    std::vector<std::vector<Index>> lists = find_repeats(shown);
    if (lists.empty()) return;
    StringTable taken;
    for (const std::string& text : shown) taken.intern(text);
    for (std::vector<Index>& repeats : lists) {
        std::ranges::sort(repeats, {}, [&](Index i) { return full[i]; });
        size_t number = 0;
        for (Index i : repeats) {
            if (shown[i] == full[i]) continue;
            std::string text;
            do {
                text = format("{} [#{}]", shown[i], ++number);
            } while (taken.find(text) != kNone);
            shown[i] = std::move(text);
        }
    }
}

/// `is_kept` marks the names that are known to be of another language.
std::vector<std::string> shorten(std::span<const std::string_view> all,
                                 const std::vector<bool>& is_kept) {
    Interned<std::string_view> distinct;
    std::vector<std::string> typed;
    std::vector<std::string> shown;
    // Only one family's trees are held at a time, since they are many times as large as the names.
    for (size_t i = 0; i < all.size(); i++) {
        if (distinct.intern(all[i]) < shown.size()) continue;
        typed.push_back(is_kept[i] ? "" : typed_name(all[i]));
        std::optional<Name> name = parse_folded(typed.back());
        shown.push_back(name ? text_of(*name, false) : std::string(all[i]));
    }
    for (const std::vector<Index>& family : find_repeats(shown))
        tell_family_apart(family, typed, shown);
    number_repeats(std::span(distinct.begin(), distinct.end()), shown);
    std::vector<std::string> result;
    result.reserve(all.size());
    for (std::string_view name : all) result.push_back(shown[distinct.find(name)]);
    return result;
}

}  // namespace
}  // namespace names

std::string bare_name(std::string_view name) {
    std::string typed = typed_name(name);
    std::optional<names::Name> parsed = names::parse_folded(typed);
    return parsed ? names::text_of(*parsed, false) : std::string(name);
}

std::vector<std::string> short_names(std::span<const std::string_view> names) {
    return names::shorten(names, std::vector<bool>(names.size()));
}

std::vector<std::string> short_names(const profile::Profile& profile) {
    std::vector<std::string_view> full;
    for (const profile::Function& function : profile.functions)
        full.emplace_back(profile.strings[function.name]);
    std::vector<bool> is_script(full.size());
    for (const profile::Frame& frame : profile.frames) {
        if (frame.category == profile::Category::kScript) is_script[frame.function] = true;
    }
    return names::shorten(full, is_script);
}

}  // namespace sonde::formats
