#include "formats/text/names/syntax.hpp"

#include <algorithm>
#include <initializer_list>
#include <iterator>

namespace sonde::formats::names {
namespace {

using Kind = Piece::Kind;

constexpr size_t kDeepestNesting = 100;
/// Sonde stores no name of half this length, but another tool's file may have one.
constexpr size_t kLongestName = 8192;
constexpr std::string_view kOperator = "operator";
/// How a name that was too long to store goes on after its cut.
constexpr std::string_view kCutMark = "... [";

bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$' || static_cast<uint8_t>(c) >= 0x80;
}

/// The length of the first of `choices` that `text` starts with, or 0.
size_t length_of_any(std::string_view text, std::initializer_list<std::string_view> choices) {
    for (std::string_view choice : choices) {
        if (text.starts_with(choice)) return choice.size();
    }
    return 0;
}

/// How much of what follows "operator" belongs to its name.
size_t operator_length(std::string_view rest) {
    // A conversion, such as "operator bool", goes on after a space.
    constexpr std::string_view kSigns = "<>=!+-*/%&|^~, ";
    // LLVM puts no space between operator< and its template arguments.
    if (rest.starts_with("<<") && rest.size() > 2 && is_word_character(rest[2])) return 1;
    size_t length = length_of_any(
        rest, {" new[]", " delete[]", "\"\" ", "\"\"", "()", "[]", "<=>", "<<=", ">>=", "->*",
               "<<",     ">>",        "->",    "++",   "--", "&&", "||",  "<=",  ">=",  "==",
               "!=",     "+=",        "-=",    "*=",   "/=", "%=", "&=",  "|=",  "^="});
    if (length == 0 && !rest.empty() && kSigns.find(rest[0]) != std::string_view::npos) length = 1;
    return length;
}

class Parser {
public:
    explicit Parser(std::string_view text) : rest_(text) {}

    /// Reads up to the end of an item within the bracket that `closer` closes. Without one, it
    /// reads up to the name's suffix.
    Phrase phrase(char closer = 0, size_t depth = 0) {
        Phrase phrase;
        std::string_view start = rest_;
        while (!rest_.empty() && !is_too_deep_ && !ends_phrase(closer)) {
            const Piece* previous = phrase.pieces.empty() ? nullptr : &phrase.pieces.back();
            phrase.pieces.push_back(piece(previous, depth));
        }
        phrase.text = since(start);
        return phrase;
    }

    std::string_view rest() const { return rest_; }
    bool is_too_deep() const { return is_too_deep_; }

private:
    std::string_view take(size_t length) {
        std::string_view taken = rest_.substr(0, length);
        rest_.remove_prefix(taken.size());
        return taken;
    }
    std::string_view since(std::string_view start) const {
        return start.substr(0, start.size() - rest_.size());
    }

    size_t separator_length(char closer) const {
        return closer == '>' ? length_of_any(rest_, {", ", ",", " as ", " for "})
                             : length_of_any(rest_, {", ", ","});
    }

    bool ends_phrase(char closer) const {
        if (rest_.starts_with(kCutMark)) return true;
        if (closer == 0) return length_of_any(rest_, {" [", " (.", "@"}) != 0;
        // A "<" in an expression may have been taken for a bracket.
        if (closer == '>' && length_of_any(rest_, {" >", ")"}) != 0) return true;
        return rest_[0] == closer || separator_length(closer) != 0;
    }

    Piece piece(const Piece* previous, size_t depth) {
        auto plain = [&](Kind kind, size_t length) { return Piece{kind, take(length)}; };
        // The last two are an ABI tag, and LLVM's 'lambda'.
        bool follows_name = previous != nullptr &&
                            (previous->kind == Kind::kWord || previous->kind == Kind::kArguments ||
                             previous->text.starts_with("[abi:") || previous->text.ends_with('\''));
        if (rest_.starts_with("::<") &&
            length_of_any(rest_.substr(3), {"impl ", "lambda", "unnamed"}) == 0)
            return brackets(Kind::kArguments, 3, '>', depth);
        if (rest_.starts_with(" <") && previous != nullptr &&
            previous->text.starts_with("operator<"))
            return brackets(Kind::kArguments, 2, '>', depth);
        // GCC's name for a type that has none.
        if (rest_.starts_with("._anon_")) return plain(Kind::kWord, 1);
        if (rest_.starts_with("::")) return plain(Kind::kColons, 2);
        // Rust's older symbols spell an arrow ".>".
        if (size_t length = length_of_any(rest_, {"->", " .>", "< ", "<= ", "<< "}))
            return plain(Kind::kPunctuation, length);
        switch (rest_[0]) {
            case ' ': return plain(Kind::kSpace, 1);
            case '[': return brackets(Kind::kBrackets, 1, ']', depth);
            case '{': return brackets(Kind::kBrackets, 1, '}', depth);
            case '`': return brackets(Kind::kBrackets, 1, '\'', depth);
            case '(':
                return brackets(follows_name ? Kind::kParameters : Kind::kBrackets, 1, ')', depth);
            case '<':
                if (previous != nullptr && previous->closing == ")") break;  // A comparison.
                return brackets(follows_name ? Kind::kArguments : Kind::kBrackets, 1, '>', depth);
            default: break;
        }
        auto length =
            static_cast<size_t>(std::ranges::find_if_not(rest_, is_word_character) - rest_.begin());
        if (rest_.substr(0, length) == kOperator) length += operator_length(rest_.substr(length));
        return length != 0 ? plain(Kind::kWord, length) : plain(Kind::kPunctuation, 1);
    }

    Piece brackets(Kind kind, size_t opening_length, char closer, size_t depth) {
        std::string_view start = rest_;
        Piece group{.kind = kind, .opening = take(opening_length)};
        is_too_deep_ = is_too_deep_ || depth == kDeepestNesting;
        for (std::string_view separator; !is_too_deep_;) {
            Phrase item = phrase(closer, depth + 1);
            item.separator = separator.starts_with(',') ? ", " : separator;
            if (!item.pieces.empty()) group.items.push_back(std::move(item));
            separator = take(separator_length(closer));
            if (separator.empty()) break;
        }
        if (closer == '>' && rest_.starts_with(" >")) take(1);
        if (rest_.starts_with(closer)) group.closing = take(1);
        if (kind == Kind::kParameters) group.qualifiers = qualifiers();
        group.text = since(start);
        return group;
    }

    std::string_view qualifiers() {
        std::string_view start = rest_;
        while (size_t length = length_of_any(rest_, {" const", " volatile", " restrict",
                                                     " noexcept", " __ptr64", " &&", " &"})) {
            if (length < rest_.size() && is_word_character(rest_[length])) break;
            take(length);
        }
        return since(start);
    }

    std::string_view rest_;
    bool is_too_deep_ = false;
};

/// Moves what precedes the function's own name into `name.result`.
void split_off_result(Name& name) {
    std::vector<Piece>& pieces = name.function.pieces;
    // The name of a conversion has spaces of its own.
    auto end = std::ranges::find(pieces, "operator ", &Piece::text);
    auto space = std::find_if(std::make_reverse_iterator(end), pieces.rend(),
                              [](const Piece& piece) { return piece.kind == Kind::kSpace; });
    auto start = space.base();
    bool has_parameters = std::any_of(
        start, pieces.end(), [](const Piece& piece) { return piece.kind == Kind::kParameters; });
    if (start == pieces.begin() || (!has_parameters && !name.suffix.starts_with(kCutMark))) return;
    while (start != pieces.end() && (start->text == "*" || start->text == "&")) ++start;
    name.result.pieces.assign(std::make_move_iterator(pieces.begin()),
                              std::make_move_iterator(start));
    pieces.erase(pieces.begin(), start);
}

/// Whether these can be the scopes, the name and the parameters of a function. Names such as
/// "block in Job#run", "main.(*T).run" and "<module>" cannot.
bool is_function(const Name& name) {
    const std::vector<Piece>& pieces = name.function.pieces;
    if (pieces.empty() || (pieces.size() == 1 && pieces[0].kind != Kind::kWord)) return false;
    for (const Piece& piece : pieces) {
        if (piece.text == "operator ") return true;
        bool is_foreign = piece.kind == Kind::kSpace ||
                          (piece.kind == Kind::kPunctuation && piece.text != "~" &&
                           piece.text != "#" && piece.text != "'") ||
                          (piece.opening == "[" && !piece.text.starts_with("[abi:"));
        bool is_unclosed = !piece.opening.empty() && piece.closing.empty();
        if (is_foreign || (is_unclosed && !name.suffix.starts_with(kCutMark))) return false;
    }
    return true;
}

}  // namespace

std::optional<Name> parse_name(std::string_view text) {
    if (text.size() > kLongestName) return std::nullopt;
    Name name;
    name.prefix =
        text.substr(0, length_of_any(text, {"non-virtual thunk to ", "virtual thunk to ",
                                            "covariant return thunk to ", "transaction clone for ",
                                            "TLS init function for ", "TLS wrapper function for ",
                                            "thread-local initialization routine for ",
                                            "thread-local wrapper routine for ", "[thunk]: "}));
    Parser parser(text.substr(name.prefix.size()));
    name.function = parser.phrase();
    name.suffix = parser.rest();
    if (parser.is_too_deep()) return std::nullopt;
    split_off_result(name);
    return is_function(name) ? std::optional(std::move(name)) : std::nullopt;
}

}  // namespace sonde::formats::names
