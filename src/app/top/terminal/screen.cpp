#include "app/top/terminal/screen.hpp"

#include <fcntl.h>

#include <clocale>
#include <cwchar>

#include "os/environment.hpp"

// Last, since these define macros with common names.
#define NCURSES_NOMACROS 1
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>
#undef columns
#undef lines

namespace sonde::top {
namespace {

enum Pair : uint8_t { kRedPair = 1, kYellowPair, kCyanPair };

attr_t attributes_of(Style style, bool has_color) {
    auto colored = [&](Pair pair, attr_t otherwise) {
        return has_color ? static_cast<attr_t>(COLOR_PAIR(pair)) : otherwise;
    };
    switch (style) {
        case Style::kBold: return A_BOLD;
        case Style::kFaint: return A_DIM;
        case Style::kHot: return colored(kRedPair, A_NORMAL);
        case Style::kWarning: return colored(kYellowPair, A_BOLD);
        case Style::kHeading: return A_REVERSE;
        case Style::kSelected: return A_REVERSE | colored(kCyanPair, A_BOLD);
        default: return A_NORMAL;
    }
}

struct FittedText {
    std::wstring text;
    int width = 0;
};

/// Safe for the terminal, and ending in ".." if it was wider than `room`.
FittedText fit(std::string_view text, int room) {
    constexpr std::wstring_view kCutMark = L"..";
    // The rest of a very long name cannot show, whatever its characters are.
    std::string safe = printable(text.substr(0, 8 * static_cast<size_t>(room) + 8));
    FittedText whole;
    FittedText cut;
    for (std::string_view rest = safe; !rest.empty() && whole.width <= room;) {
        size_t length = std::max<size_t>(utf8_length(rest), 1);
        wchar_t character = 0;
        std::mbstate_t state{};
        // Characters without a width can reorder or hide their neighbours.
        if (std::mbrtowc(&character, rest.data(), length, &state) != length ||
            ::wcwidth(character) <= 0)
            character = rest.starts_with("\u2026") ? L'~' : L'?';
        rest.remove_prefix(length);
        whole.text += character;
        whole.width += ::wcwidth(character);
        if (whole.width + std::ssize(kCutMark) <= room) cut = {cut.text + character, whole.width};
    }
    if (whole.width <= room) return whole;
    std::wstring_view mark = kCutMark.substr(0, static_cast<size_t>(room - cut.width));
    return {cut.text.append(mark), cut.width + static_cast<int>(mark.size())};
}

Key key_of_function(wint_t code) {
    switch (code) {
        case KEY_UP: return key::kUp;
        case KEY_DOWN: return key::kDown;
        case KEY_LEFT: return key::kLeft;
        case KEY_RIGHT: return key::kRight;
        case KEY_PPAGE: return key::kPageUp;
        case KEY_NPAGE: return key::kPageDown;
        case KEY_HOME: return key::kHome;
        case KEY_END: return key::kEnd;
        case KEY_ENTER: return key::kEnter;
        case KEY_BACKSPACE: return key::kBackspace;
        case KEY_F(1): return key::kHelp;
        default: return key::kNothing;
    }
}

}  // namespace

struct Screen::State {
    std::unique_ptr<FILE, int (*)(FILE*)> stream;
    SCREEN* screen = nullptr;
    bool has_color = false;
    bool is_blank = true;
};

Result<> Screen::check(int terminal) {
    std::string name = environment_variable("TERM");
    constexpr std::string_view kRemedy = "Set TERM to the terminal's type, such as xterm-256color";
    if (name.empty()) return fail("top does not know this terminal. {}", kRemedy);
    int cause = 0;
    if (::setupterm(name.c_str(), terminal, &cause) != OK)
        return fail("this system has no description of the terminal \"{}\". {}", name, kRemedy);
    bool can_move = ::tigetstr("cup") != nullptr;
    ::del_curterm(cur_term);
    if (can_move) return {};
    return fail("the terminal \"{}\" cannot move its cursor, which top needs. {}", name, kRemedy);
}

std::unique_ptr<Screen> Screen::open(int terminal) {
    std::ignore = std::setlocale(LC_CTYPE, "");
    FILE* stream = ::fdopen(::fcntl(terminal, F_DUPFD_CLOEXEC, 0), "r+");
    auto state = std::make_unique<State>(State{{stream, std::fclose}});
    if (stream != nullptr) state->screen = ::newterm(nullptr, stream, stream);
    if (state->screen == nullptr) return nullptr;
    ::cbreak();
    ::noecho();
    ::curs_set(0);
    ::keypad(stdscr, true);
    ::nodelay(stdscr, true);
    // Otherwise it would leave a page half drawn while keys wait.
    ::typeahead(-1);
    constexpr int kEscapeMilliseconds = 50;
    if (environment_variable("ESCDELAY").empty()) ::set_escdelay(kEscapeMilliseconds);
    state->has_color = environment_variable("NO_COLOR").empty() && ::has_colors() &&
                       ::start_color() == OK && ::use_default_colors() == OK;
    if (state->has_color) {
        ::init_pair(kRedPair, COLOR_RED, -1);
        ::init_pair(kYellowPair, COLOR_YELLOW, -1);
        ::init_pair(kCyanPair, COLOR_CYAN, -1);
    }
    return std::unique_ptr<Screen>(new Screen(std::move(state)));
}

Screen::Screen(std::unique_ptr<State> state) : state_(std::move(state)) {}

Screen::~Screen() {
    ::endwin();
    ::delscreen(state_->screen);
}

void Screen::resize(Size size) {
    if (size.columns == 0 || size.lines == 0 || size == this->size()) return;
    ::resize_term(size.lines, size.columns);
    forget_page();
}

void Screen::forget_page() {
    ::clearok(curscr, true);
    state_->is_blank = true;
}

void Screen::clear_after_cursor() {
    if (const char* sequence = ::tigetstr("el"))
        std::ignore = std::fputs(sequence, state_->stream.get());
    std::ignore = std::fflush(state_->stream.get());
}

bool Screen::is_blank() const { return state_->is_blank; }

Size Screen::size() const { return {::getmaxx(stdscr), ::getmaxy(stdscr)}; }

void Screen::draw(const Page& page) {
    ::werase(stdscr);
    Size limit = size();
    for (int y = 0; y < std::min(limit.lines, static_cast<int>(page.size())); y++) {
        const Line& line = page[static_cast<size_t>(y)];
        attr_t line_attributes = attributes_of(line.style, state_->has_color);
        ::wattrset(stdscr, A_NORMAL);
        ::mvwhline(stdscr, y, 0, ' ' | line_attributes, limit.columns);
        int x = 0;
        for (const Cell& cell : line.cells) {
            int room = std::min(cell.width != 0 ? cell.width : INT16_MAX, limit.columns - x);
            if (room <= 0) break;
            FittedText text = fit(cell.text, room);
            attr_t attributes = line.style != Style::kPlain
                                    ? line_attributes
                                    : attributes_of(cell.style, state_->has_color);
            ::wattrset(stdscr, static_cast<int>(attributes));
            ::mvwaddwstr(stdscr, y, x, text.text.c_str());
            x += cell.width != 0 ? room : text.width;
        }
    }
    // A prompt that a program writes to /dev/tty appears here.
    ::wmove(stdscr, limit.lines - 1, 0);
    ::wrefresh(stdscr);
    state_->is_blank = false;
}

std::optional<Key> Screen::next_key() {
    constexpr wint_t kControlL = 'L' - '@';
    wint_t code = 0;
    int kind = ::wget_wch(stdscr, &code);
    if (kind == ERR) return std::nullopt;
    if (kind == KEY_CODE_YES) return key_of_function(code);
    if (code == kControlL) {
        forget_page();
        return key::kNothing;
    }
    return code == '\r' ? key::kEnter : code == '\b' ? key::kBackspace : static_cast<Key>(code);
}

}  // namespace sonde::top
