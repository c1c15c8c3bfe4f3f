#include "formats/text/names/names.hpp"
#include "formats/text/names/syntax.hpp"

namespace sonde::formats {
namespace names {
namespace {

/// A template of the standard library, and the defaults of its arguments from number `first` on.
/// In those, "@" stands for the first argument and "%" for the second.
struct Defaults {
    std::string_view name;
    size_t first = 1;
    std::array<std::string_view, 3> values;
};

constexpr std::string_view kAllocator = "std::allocator<@>";
constexpr std::string_view kPairAllocator = "std::allocator<std::pair<@ const, %>>";
constexpr std::string_view kTraits = "std::char_traits<@>";
constexpr std::string_view kLess = "std::less<@>";
constexpr std::string_view kHash = "std::hash<@>";
constexpr std::string_view kEqual = "std::equal_to<@>";
constexpr std::array<Defaults, 18> kDefaults{{
    {"vector", 1, {kAllocator}},
    {"deque", 1, {kAllocator}},
    {"list", 1, {kAllocator}},
    {"forward_list", 1, {kAllocator}},
    {"set", 1, {kLess, kAllocator}},
    {"multiset", 1, {kLess, kAllocator}},
    {"map", 2, {kLess, kPairAllocator}},
    {"multimap", 2, {kLess, kPairAllocator}},
    {"unordered_set", 1, {kHash, kEqual, kAllocator}},
    {"unordered_multiset", 1, {kHash, kEqual, kAllocator}},
    {"unordered_map", 2, {kHash, kEqual, kPairAllocator}},
    {"unordered_multimap", 2, {kHash, kEqual, kPairAllocator}},
    {"unique_ptr", 1, {"std::default_delete<@>"}},
    {"stack", 1, {"std::deque<@>"}},
    {"queue", 1, {"std::deque<@>"}},
    {"priority_queue", 1, {"std::vector<@>", kLess}},
    {"span", 1, {"18446744073709551615ul"}},
    {"basic_regex", 1, {"std::regex_traits<@>"}},
}};
/// Of strings and streams, whose names start with "basic_".
constexpr Defaults kTextDefaults{"basic_", 1, {kTraits, kAllocator}};

std::string without_spaces(std::string text) {
    std::erase(text, ' ');
    return text;
}

/// Whether argument number `index` of the template "std::NAME" has its default value.
bool is_default(std::string_view name, std::span<const std::string> arguments, size_t index) {
    auto listed = std::ranges::find(kDefaults, name, &Defaults::name);
    if (listed == kDefaults.end() && !name.starts_with(kTextDefaults.name)) return false;
    const Defaults& defaults = listed != kDefaults.end() ? *listed : kTextDefaults;
    if (index < defaults.first || index - defaults.first >= defaults.values.size()) return false;
    std::string expected;
    for (char c : defaults.values[index - defaults.first])
        expected += c == '@' ? arguments[0] : c == '%' ? arguments[1] : std::string(1, c);
    return without_spaces(expected) == without_spaces(arguments[index]);
}

bool is_rust_default(std::string_view argument) {
    return argument == "alloc::alloc::Global" || argument == "std::hash::random::RandomState";
}

/// Whether a programmer leaves out this scope. `before` is the name so far.
bool is_unspoken_scope(const Piece& scope, std::string_view before) {
    constexpr std::array<std::string_view, 5> kInline{"__cxx11", "__1", "__ndk1", "_V2", "__fs"};
    return scope.text == "(anonymous namespace)" || scope.text == "`anonymous namespace'" ||
           (before.ends_with("::") && std::ranges::count(kInline, scope.text) != 0);
}

/// The pieces of a scope that Rust writes as "<a::B>", or MSVC as "`int __cdecl f(int)'" and then a
/// number in such quotes. Empty unless `rest` starts with one.
std::span<const Piece> unwrapped_scope(std::span<const Piece> rest) {
    const Piece& piece = rest[0];
    if (piece.kind != Piece::Kind::kBrackets || piece.items.size() != 1 || rest.size() < 3 ||
        rest[1].kind != Piece::Kind::kColons)
        return {};
    std::span<const Piece> inner = piece.items[0].pieces;
    size_t start = inner.size();
    while (start > 0 && inner[start - 1].kind != Piece::Kind::kSpace) start--;
    bool is_rust_type = piece.opening == "<" && start == 0 && inner[0].kind == Piece::Kind::kWord &&
                        !inner[0].text.starts_with("lambda") &&
                        !inner[0].text.starts_with("unnamed");
    bool is_function = piece.opening == "`" && rest[2].opening == "`";
    return is_rust_type || is_function ? inner.subspan(start) : std::span<const Piece>();
}

void append_typed(std::span<const Piece> pieces, std::string& out);

/// `standard_name` is that of the standard library's template to which the group belongs, if any.
/// `out` ends with it.
void append_typed_group(const Piece& group, std::string_view standard_name, std::string& out) {
    std::vector<std::string> items(group.items.size());
    for (size_t i = 0; i < items.size(); i++) append_typed(group.items[i].pieces, items[i]);
    if (group.kind == Piece::Kind::kArguments) {
        while (items.size() > 1 && (is_rust_default(items.back()) ||
                                    is_default(standard_name, items, items.size() - 1)))
            items.pop_back();
    }
    if (items.size() == 1 && group.kind == Piece::Kind::kParameters && items[0] == "void")
        items.clear();
    if (items.size() == 1 && standard_name.starts_with(kTextDefaults.name) &&
        (items[0] == "char" || items[0] == "wchar_t")) {
        out.replace(out.size() - standard_name.size(), kTextDefaults.name.size(),
                    items[0] == "char" ? "" : "w");
        return;
    }
    out += group.opening;
    for (size_t i = 0; i < items.size(); i++) (out += group.items[i].separator) += items[i];
    (out += group.closing) += group.qualifiers;
}

void append_typed(std::span<const Piece> pieces, std::string& out) {
    using enum Piece::Kind;
    constexpr std::array<std::string_view, 4> kKeywords{"class", "struct", "union", "enum"};
    std::string_view standard_name;
    for (size_t i = 0; i < pieces.size(); i++) {
        const Piece& piece = pieces[i];
        Piece::Kind next = i + 1 < pieces.size() ? pieces[i + 1].kind : kWord;
        if ((next == kColons && is_unspoken_scope(piece, out)) ||
            (next == kSpace && std::ranges::count(kKeywords, piece.text) != 0)) {
            i++;
        } else if (piece.opening.empty()) {
            bool is_standard = next == kArguments && out.ends_with("std::");
            standard_name = is_standard ? piece.text : "";
            out += piece.text;
        } else if (auto scope = unwrapped_scope(pieces.subspan(i)); !scope.empty()) {
            append_typed(scope, out);
            if (piece.opening == "`") i += 2;
        } else if (!piece.text.starts_with("[abi:")) {
            append_typed_group(piece, std::exchange(standard_name, {}), out);
        }
    }
}

}  // namespace
}  // namespace names

std::string typed_name(std::string_view name) {
    std::optional<names::Name> parsed = names::parse_name(name);
    if (!parsed) return std::string(name);
    std::string typed(parsed->prefix);
    names::append_typed(parsed->result.pieces, typed);
    names::append_typed(parsed->function.pieces, typed);
    return typed += parsed->suffix;
}

}  // namespace sonde::formats
