#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

/// A demangled name of C++ or Rust as a tree of its brackets. All texts point into the name.
namespace sonde::formats::names {

constexpr std::string_view kEllipsis = "\xe2\x80\xa6";

struct Phrase;

struct Piece {
    enum class Kind : uint8_t {
        /// An identifier, a number, or the whole name of an operator.
        kWord,
        kColons,
        kSpace,
        kPunctuation,
        /// A template's arguments, with the "::" that Rust may put before them.
        kArguments,
        kParameters,
        /// Any others, as in "<T as Trait>", "{lambda#1}", "[u8]" or MSVC's "`vftable'".
        kBrackets,
    };
    Kind kind = Kind::kWord;
    /// All of it, with its brackets and qualifiers.
    std::string_view text;
    std::string_view opening;
    std::vector<Phrase> items;
    /// Empty if the bracket is never closed.
    std::string_view closing;
    /// What follows parameters, such as " const".
    std::string_view qualifiers;

    // What a short name shows.
    bool is_open = false;
    /// In "a::b::C", 2 for "a::", 1 for "b::" and 0 for "C".
    size_t scope_level = 0;

    bool is_list() const { return kind == Kind::kArguments || kind == Kind::kParameters; }
};

/// A function's name, or one item within brackets.
struct Phrase {
    std::string_view text;
    /// What parts it from the item before: ", ", or Rust's " as " or " for ".
    std::string_view separator;
    std::vector<Piece> pieces;

    // What a short name shows.
    bool is_shown = false;
    size_t scope_levels_shown = 0;
};

struct Name {
    /// Such as "non-virtual thunk to ".
    std::string_view prefix;
    /// The type of the result, and the space after it.
    Phrase result;
    Phrase function;
    /// Such as "@plt", " [clone .cold]" or " [parser.c]".
    std::string_view suffix;
};

/// Nothing if `text` is no name of those languages, or is too long or nested too deeply.
std::optional<Name> parse_name(std::string_view text);

}  // namespace sonde::formats::names
