#pragma once

#include <string>

#include "formats/text/names/syntax.hpp"

/// A name with only some of its parts shown.
namespace sonde::formats::names {

/// Shows as little of a function's name as can be: no list of arguments or parameters, and within
/// other brackets no scopes.
void fold(Phrase& function);

/// Shows a list's brackets. If its items are short it shows them too, and otherwise an ellipsis.
void unfold(Piece& list);

inline bool is_visible(const Piece& piece, const Phrase& phrase) {
    return piece.scope_level <= phrase.scope_levels_shown;
}

/// What is shown of it now.
std::string outline_of(const Phrase& phrase);

}  // namespace sonde::formats::names
