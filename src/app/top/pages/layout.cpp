#include "app/top/pages/layout.hpp"

#include "app/top/pages/texts.hpp"
#include "formats/text/names/names.hpp"
#include "formats/text/page.hpp"
#include "profile/views.hpp"

namespace sonde::top {
namespace {

double percent_of(int64_t part, int64_t whole) {
    return 100 * static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
}

}  // namespace

size_t Layout::body_length() const {
    // The head, the table's headings, and the foot.
    int others = is_tall() ? 3 + 1 + 2 : 1 + 1 + 1;
    return static_cast<size_t>(std::max(in_.size.lines - others, 1));
}

Line Layout::state_line() const {
    Line line{{{"sonde top", 0, Style::kBold}}};
    auto add = [&](const std::string& text, Style style) {
        line.cells.push_back({"  " + text, 0, style});
    };
    if (in_.is_paused) add("Paused", Style::kWarning);
    if (!in_.status.ending.empty()) add(in_.status.ending, Style::kWarning);
    if (in_.status.held_output != 0)
        add(format("c: {} of output", size_text(in_.status.held_output)), Style::kWarning);
    if (in_.profile == nullptr) return line;
    if (!is_tall()) std::ranges::copy(trail_line().cells, std::back_inserter(line.cells));
    add(title_of(*in_.profile), Style::kPlain);
    add(format("[{}]", in_.profile->recording.engine), Style::kFaint);
    return line;
}

Line Layout::totals_line() const {
    if (in_.profile == nullptr) return {};
    const profile::Metric& metric = in_.profile->metrics[in_.choices.question.metric];
    const Scope& scope = in_.choices.question.scope;
    Nanoseconds duration = in_.profile->recording.duration;
    std::string text = format(" {}: {} of {}", duration_text(duration),
                              metric.text(in_.answer->total), metric.name);
    if (metric.name == "cpu")
        text += format(" ({:.0f}% of a CPU)", percent_of(in_.answer->total, duration));
    if (scope.hides_idle) text += " without idle waits";
    Line line{{{scope.range == Range::kRecent ? "Last" : "Whole run,", 0, Style::kBold}, {text}}};
    std::string remarks = kinds_of_remarks(in_.answer->summary);
    if (!remarks.empty()) line.cells.push_back({"  i: " + remarks, 0, Style::kWarning});
    return line;
}

Line Layout::trail_line() const {
    const Choices& choices = in_.choices;
    constexpr std::array<std::string_view, 3> kTitles{"Functions", "Threads", "Processes"};
    std::string text(kTitles[raw(choices.question.table)]);
    if (const auto& names = choices.path_names; !names.empty()) {
        // The latest steps matter most.
        std::string rest;
        for (size_t step = names.size(); step-- > 1;) {
            size_t length = names[0].size() + names[step].size() + rest.size();
            bool fits = rest.empty() || std::cmp_less(length + 24, in_.size.columns);
            rest.insert(0, " < " + (fits ? names[step] : "..."));
            if (!fits) break;
        }
        text = "Callers of " + names[0] + rest;
    }
    if (!choices.task_title.empty()) text += " in " + choices.task_title;
    Line line{{{is_tall() ? text : "  " + text, 0, Style::kBold}}};
    if (!choices.filter.empty())
        line.cells.push_back({format("  matching \"{}\"", choices.filter), 0, Style::kWarning});
    return line;
}

Page Layout::head() const {
    if (!is_tall()) return {state_line()};
    return {state_line(), totals_line(), trail_line()};
}

Line Layout::table_line(const Row* row) const {
    const profile::Metric& metric = in_.profile->metrics[in_.choices.question.metric];
    Table table = in_.choices.question.table;
    bool has_total = table == Table::kFunctions;
    Order order =
        in_.choices.order == Order::kTotal && !has_total ? Order::kSelf : in_.choices.order;
    int columns = in_.size.columns;
    Line line;
    auto heading = [&](std::string_view title, Order its_order) {
        return format("{}{}", order == its_order ? "*" : "", title);
    };
    auto add_share = [&](std::string_view title, Order its_order, int64_t Row::* cost) {
        double share = row != nullptr ? percent_of(row->*cost, in_.answer->total) : 0;
        std::string text = row != nullptr ? format("{:.1f}%", share) : heading(title, its_order);
        bool is_hot = share >= 10 && its_order == Order::kSelf;
        line.cells.push_back({format("{:>6} ", text), 7, is_hot ? Style::kHot : Style::kPlain});
    };
    // A narrow terminal has only the share that the rows are sorted by.
    bool has_both = has_total && columns >= 40;
    if (has_both || order != Order::kTotal)
        add_share(has_total ? "Self" : "Share", Order::kSelf, &Row::self);
    if (columns >= 60) {
        std::string amount = row != nullptr ? metric.text(row->self)
                                            : std::string(formats::kAmounts[raw(metric.unit)]);
        line.cells.push_back(
            {format("{:>11} ", amount), static_cast<int>(std::max<size_t>(amount.size(), 11)) + 1});
    }
    if (has_both || order == Order::kTotal) add_share("Total", Order::kTotal, &Row::total);
    line.cells.push_back({" ", 1});

    constexpr std::array<std::string_view, 3> kNames{"Function", "Thread", "Process"};
    constexpr std::array<std::string_view, 3> kOwners{"Library", "Process", ""};
    int owner_width = columns >= 80 && table != Table::kProcesses ? std::min(columns / 5, 30) : 0;
    int name_width = columns - (owner_width != 0 ? owner_width + 1 : 0);
    for (const Cell& cell : line.cells) name_width = std::max(name_width - cell.width, 1);
    line.cells.push_back({row != nullptr
                              ? formats::fitted_name(row->name, static_cast<size_t>(name_width))
                              : heading(kNames[raw(table)], Order::kName),
                          name_width});
    if (owner_width != 0)
        line.cells.push_back(
            {" " + (row != nullptr ? row->owner : std::string(kOwners[raw(table)])),
             owner_width + 1, Style::kFaint});
    return line;
}

std::string Layout::why_empty() const {
    if (in_.profile == nullptr)
        return in_.status.ending.empty() ? "Waiting for the first samples."
                                         : "There are no samples.";
    if (!in_.answer->rows.empty()) return "Nothing matches the filter. Esc clears it.";
    if (in_.answer->total != 0) return "No caller was seen. Esc goes back.";
    return in_.profile->metric_named("wall") == kNone
               ? "No samples in this time. To see where threads wait, use --off-cpu."
               : "No samples in this time.";
}

Page Layout::with_table(std::span<const Row* const> rows, size_t first, size_t cursor) const {
    Page page = head();
    page.push_back({in_.profile != nullptr ? table_line(nullptr).cells : std::vector<Cell>(),
                    Style::kHeading});
    for (size_t row = first; row < std::min(rows.size(), first + body_length()); row++)
        page.push_back(
            {table_line(rows[row]).cells, row == cursor ? Style::kSelected : Style::kPlain});
    if (rows.empty()) page.push_back({{{why_empty()}}});
    std::string detail =
        rows.empty() ? ""
                     : format("{}/{}  {}", cursor + 1, rows.size(), rows[cursor]->typed_name());
    return complete(std::move(page), detail, kMainKeys);
}

Page Layout::with_text(Overlay overlay, size_t& first_line) const {
    std::vector<std::string> paragraphs = help_text(in_.status.has_command);
    if (overlay == Overlay::kSummary) {
        paragraphs = in_.answer != nullptr ? in_.answer->summary : std::vector<std::string>();
        if (!in_.status.notes.empty()) paragraphs.emplace_back();
        paragraphs.insert(paragraphs.end(), in_.status.notes.begin(), in_.status.notes.end());
    }
    std::vector<std::string> lines = wrap(paragraphs, static_cast<size_t>(in_.size.columns));
    first_line = std::min(first_line, lines.size() - std::min(lines.size(), body_length()));
    size_t end = std::min(lines.size(), first_line + body_length());
    Page page = head();
    page.push_back({{{overlay == Overlay::kHelp ? "Keys" : "Summary"}}, Style::kHeading});
    for (size_t line = first_line; line < end; line++) page.push_back({{{lines[line]}}});
    return complete(std::move(page), end < lines.size() ? "More below" : "",
                    "Up and Down scroll. Any other key goes back.");
}

Page Layout::complete(Page page, const std::string& detail, std::string_view keys) const {
    Line last{{{std::string(keys)}}, Style::kHeading};
    Line news{{{in_.status.news, 0, Style::kWarning}}};
    bool has_news = !in_.status.news.empty();
    if (has_news && !is_tall()) last = news;
    if (in_.choices.is_typing_filter)
        last = {{{"Filter: ", 0, Style::kBold},
                 {in_.choices.filter + "_"},
                 {"  Enter keeps it, Esc clears it", 0, Style::kFaint}}};
    page.resize(head().size() + 1 + body_length());
    if (is_tall()) page.push_back(has_news ? news : Line{{{detail, 0, Style::kFaint}}});
    page.push_back(std::move(last));
    return page;
}

}  // namespace sonde::top
