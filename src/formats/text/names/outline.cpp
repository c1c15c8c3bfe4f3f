#include "formats/text/names/outline.hpp"

#include <span>

namespace sonde::formats::names {
namespace {

/// A lambda's name means something only after that of the function around it.
bool needs_its_scope(const Piece& piece) {
    return piece.kind != Piece::Kind::kWord || piece.text.starts_with("$_") ||
           piece.text == "operator()";
}

/// Marks the "a::b::" of each "a::b::C". It leaves a plain "std::", which is short and familiar.
void mark_scopes(std::vector<Piece>& pieces) {
    size_t level = 0;
    for (size_t i = pieces.size(); i-- > 0;) {
        Piece& piece = pieces[i];
        if (piece.kind == Piece::Kind::kSpace || piece.text == "&" || piece.text == "*") {
            level = 0;
        } else if (piece.kind == Piece::Kind::kColons && i != 0 && i + 1 < pieces.size() &&
                   pieces[i - 1].text != "std" && !needs_its_scope(pieces[i + 1])) {
            level++;
        }
        piece.scope_level = level;
    }
}

void append_outline(const Phrase& phrase, std::string& out) {
    for (const Piece& piece : phrase.pieces) {
        if (!is_visible(piece, phrase) || (piece.is_list() && !piece.is_open)) continue;
        if (piece.opening.empty()) {
            out += piece.text;
            continue;
        }
        out += piece.opening;
        // One ellipsis stands for all the hidden items at the end.
        size_t count = piece.items.size();
        while (count > 1 && !piece.items[count - 1].is_shown && !piece.items[count - 2].is_shown)
            count--;
        for (const Phrase& item : std::span(piece.items).first(count)) {
            out += item.separator;
            if (item.is_shown) {
                append_outline(item, out);
            } else {
                out += kEllipsis;
            }
        }
        (out += piece.closing) += piece.qualifiers;
    }
}

}  // namespace

void fold(Phrase& function) {
    for (Piece& piece : function.pieces) {
        for (Phrase& item : piece.items) {
            item.is_shown = !piece.is_list();
            mark_scopes(item.pieces);
            fold(item);
        }
    }
}

void unfold(Piece& list) {
    constexpr size_t kLongestWholeList = 32;
    if (list.is_open) return;
    list.is_open = true;
    size_t length = 0;
    for (const Phrase& item : list.items) {
        length += item.separator.size() + outline_of(item).size();
        if (length > kLongestWholeList) return;
    }
    for (Phrase& item : list.items) item.is_shown = true;
}

std::string outline_of(const Phrase& phrase) {
    std::string outline;
    append_outline(phrase, outline);
    return outline;
}

}  // namespace sonde::formats::names
