#pragma once

#include "app/top/pages/choices.hpp"
#include "app/top/pages/page.hpp"

namespace sonde::top {

/// Puts a heading and a foot around a table or a text. It leaves out what a small terminal has no
/// room for, the least important first.
class Layout {
public:
    struct Content {
        Size size;
        const Choices& choices;
        const Status& status;
        bool is_paused = false;
        /// Both are null until there are figures.
        const profile::Profile* profile = nullptr;
        const Answer* answer = nullptr;
    };
    explicit Layout(Content content) : in_(content) {}

    /// How many rows fit. At least 1.
    size_t body_length() const;
    Page with_table(std::span<const Row* const> rows, size_t first, size_t cursor) const;
    /// It lowers `first_line` if that leaves space unused.
    Page with_text(Overlay overlay, size_t& first_line) const;

private:
    bool is_tall() const { return in_.size.lines >= 10; }
    Page head() const;
    /// `detail` shows where there is no news.
    Page complete(Page page, const std::string& detail, std::string_view keys) const;
    Line state_line() const;
    Line totals_line() const;
    Line trail_line() const;
    /// `row` is null for the headings.
    Line table_line(const Row* row) const;
    std::string why_empty() const;

    Content in_;
};

}  // namespace sonde::top
