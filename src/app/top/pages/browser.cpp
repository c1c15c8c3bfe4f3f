#include "app/top/pages/browser.hpp"

#include "app/top/pages/layout.hpp"

namespace sonde::top {
namespace {

bool has_ignoring_case(std::string_view text, std::string_view part) {
    auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; };
    return part.empty() || !std::ranges::search(text, part, {}, lower, lower).empty();
}

bool matches(const Row& row, std::string_view filter) {
    return has_ignoring_case(row.name, filter) || has_ignoring_case(row.owner, filter) ||
           has_ignoring_case(row.full_name, filter) || has_ignoring_case(row.typed_name(), filter);
}

bool comes_before(const Row& a, const Row& b, Order order) {
    if (order == Order::kName) return std::tie(a.name, a.key) < std::tie(b.name, b.key);
    if (order == Order::kTotal)
        return std::tie(b.total, b.self, a.key) < std::tie(a.total, a.self, b.key);
    return std::tie(b.self, b.total, a.key) < std::tie(a.self, a.total, b.key);
}

}  // namespace

void Browser::add_note(std::string note) {
    constexpr size_t kMostNotes = 50;
    if (status_.notes.size() == kMostNotes) status_.notes.erase(status_.notes.begin());
    status_.news = status_.notes.emplace_back(std::move(note));
}

void Browser::end(std::string reason) {
    status_.ending = std::move(reason);
    if (!figures_.is_paused()) choices_.question.scope.range = Range::kWholeRun;
}

profile::Profile* Browser::shown_profile() {
    return figures_.is_empty() ? nullptr : &figures_.profile_of(choices_.question.scope);
}

std::vector<const Row*> Browser::listed_rows() {
    std::vector<const Row*> rows;
    const profile::Profile* profile = shown_profile();
    if (profile == nullptr) return rows;
    if (choices_.question.metric >= profile->metrics.size()) choices_.question.metric = 0;
    for (const Row& row : figures_.answer(choices_.question).rows) {
        if (matches(row, choices_.filter)) rows.push_back(&row);
    }
    std::ranges::sort(
        rows, [&](const Row* a, const Row* b) { return comes_before(*a, *b, choices_.order); });
    return rows;
}

size_t Browser::find_cursor(std::span<const Row* const> rows) const {
    if (choices_.cursor.empty() || rows.empty()) return 0;
    auto found = std::ranges::find(rows, choices_.cursor, &Row::key);
    return found != rows.end() ? static_cast<size_t>(found - rows.begin())
                               : std::min(cursor_place_, rows.size() - 1);
}

Page Browser::lay_out(Size size) {
    std::vector<const Row*> rows = listed_rows();
    const profile::Profile* profile = shown_profile();
    Layout layout({size, choices_, status_, figures_.is_paused(), profile,
                   profile != nullptr ? &figures_.answer(choices_.question) : nullptr});
    page_length_ = layout.body_length();
    if (overlay_ != Overlay::kNothing) return layout.with_text(overlay_, first_overlay_line_);
    cursor_place_ = find_cursor(rows);
    first_row_ = std::min(first_row_, rows.size() - std::min(rows.size(), page_length_));
    first_row_ = std::clamp(first_row_, cursor_place_ - std::min(cursor_place_, page_length_ - 1),
                            cursor_place_);
    return layout.with_table(rows, first_row_, cursor_place_);
}

}  // namespace sonde::top
