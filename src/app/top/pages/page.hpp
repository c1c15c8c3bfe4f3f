#pragma once

#include <string>
#include <vector>

/// What the view shows and which keys it takes, apart from any terminal.
namespace sonde::top {

enum class Style : uint8_t { kPlain, kBold, kFaint, kHot, kWarning, kHeading, kSelected };

struct Cell {
    /// UTF-8, and untrusted. What does not fit is cut.
    std::string text;
    /// In columns; 0 for as many as the text takes.
    int width = 0;
    Style style = Style::kPlain;
};

struct Line {
    std::vector<Cell> cells;
    /// Unless it is plain, this style fills the whole line.
    Style style = Style::kPlain;
};

/// From the top of the screen.
using Page = std::vector<Line>;

struct Size {
    int columns = 0;
    int lines = 0;

    bool operator==(const Size&) const = default;
};

/// A character's code point, or one of the constants.
using Key = char32_t;
namespace key {
/// It asks only for a new page.
constexpr Key kNothing = 0;
constexpr Key kEnter = '\n';
constexpr Key kEscape = 0x1b;
constexpr Key kBackspace = 0x7f;
// These lie beyond Unicode.
constexpr Key kUp = 0x110000;
constexpr Key kDown = kUp + 1;
constexpr Key kLeft = kUp + 2;
constexpr Key kRight = kUp + 3;
constexpr Key kPageUp = kUp + 4;
constexpr Key kPageDown = kUp + 5;
constexpr Key kHome = kUp + 6;
constexpr Key kEnd = kUp + 7;
constexpr Key kHelp = kUp + 8;
}  // namespace key

}  // namespace sonde::top
