#pragma once

#include "app/top/pages/choices.hpp"
#include "app/top/pages/page.hpp"

namespace sonde::top {

/// Turns keys into choices, and figures into a page.
class Browser {
public:
    /// What a key asks of the caller.
    enum class Action : uint8_t { kNothing, kQuit, kSave, kShowCommand };

    Browser(Nanoseconds window, bool has_command)
        : figures_(window), status_{.has_command = has_command} {}

    void add_period(Stretch period) { figures_.add(std::move(period)); }
    /// Shows it until the next key.
    void tell(std::string news) { status_.news = std::move(news); }
    /// Tells it, and keeps it for the summary.
    void add_note(std::string note);
    /// Shows the whole run, unless the view is paused, and says why no more will come.
    void end(std::string reason);
    void set_held_output(uint64_t size) { status_.held_output = size; }

    Action press(Key key);
    Page lay_out(Size size);
    /// The samples that the page stands for, until the next call. Null while there are none.
    profile::Profile* shown_profile();

private:
    void edit_filter(Key key);
    /// False if the key moves nothing.
    bool move(Key key);
    void choose(Key key);
    void show(Table table);
    void step_in();
    void step_back();

    /// The rows that pass the filter, in order, until the figures are next used.
    std::vector<const Row*> listed_rows();
    /// If the cursor's row has gone, this is where it was.
    size_t find_cursor(std::span<const Row* const> rows) const;

    Figures figures_;
    Choices choices_;
    /// The choices before each step into a row.
    std::vector<Choices> earlier_;
    Status status_;
    Overlay overlay_ = Overlay::kNothing;
    // As the last page had them.
    size_t cursor_place_ = 0;
    size_t first_row_ = 0;
    size_t first_overlay_line_ = 0;
    size_t page_length_ = 1;
};

}  // namespace sonde::top
