#pragma once

#include <memory>

#include "app/top/pages/page.hpp"
#include "base/error.hpp"

namespace sonde::top {

/// The whole of a terminal, through ncurses, for as long as the object lives. There may be one at a
/// time. Ctrl-C and Ctrl-Z still send their signals.
class Screen {
public:
    /// Fails unless TERM names a known terminal that can move its cursor. Changes nothing.
    static Result<> check(int terminal);
    /// Null if ncurses cannot start. It sets the process's locale.
    static std::unique_ptr<Screen> open(int terminal);

    Screen(const Screen&) = delete;
    Screen& operator=(const Screen&) = delete;
    /// Restores what the terminal showed, and its modes.
    ~Screen();

    /// Does nothing if either number is 0.
    void resize(Size size);
    Size size() const;
    /// Whether nothing has been drawn at the present size.
    bool is_blank() const;
    /// Control characters, and those that the locale lacks, never reach the terminal.
    void draw(const Page& page);
    /// Has the next page written whole, since something else may have written to the terminal.
    void forget_page();
    void clear_after_cursor();
    /// Does not wait. It handles Ctrl-L itself.
    std::optional<Key> next_key();

private:
    struct State;
    explicit Screen(std::unique_ptr<State> state);

    std::unique_ptr<State> state_;
};

}  // namespace sonde::top
