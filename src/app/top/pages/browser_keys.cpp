#include "app/top/pages/browser.hpp"

namespace sonde::top {
namespace {

std::string utf8_of(Key character) {
    if (character < 0x80) return {static_cast<char>(character)};
    int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    std::string text{static_cast<char>((0xff80 >> following) | (character >> (6 * following)))};
    while (following-- > 0)
        text += static_cast<char>(0x80 | ((character >> (6 * following)) & 0x3f));
    return text;
}

void drop_last_character(std::string& text) {
    for (bool continues = true; continues && !text.empty(); text.pop_back())
        continues = (text.back() & 0xc0) == 0x80;
}

/// Where a key moves to from `place`, which may be beyond the end. Nothing for other keys.
std::optional<size_t> moved(size_t place, Key key, size_t page_length) {
    switch (key) {
        case key::kUp:
        case 'k': return place - std::min<size_t>(place, 1);
        case key::kDown:
        case 'j': return place + 1;
        case key::kPageUp: return place - std::min(place, page_length);
        case key::kPageDown: return place + page_length;
        case key::kHome: return 0;
        case key::kEnd: return UINT32_MAX;
        default: return std::nullopt;
    }
}

}  // namespace

Browser::Action Browser::press(Key key) {
    if (key == key::kNothing) return Action::kNothing;
    status_.news.clear();
    if (choices_.is_typing_filter && key < key::kUp) {
        edit_filter(key);
    } else if (move(key)) {
        choices_.is_typing_filter = false;
    } else if (overlay_ != Overlay::kNothing) {
        overlay_ = Overlay::kNothing;
    } else if (key == 'q') {
        return Action::kQuit;
    } else if (key == 's') {
        return Action::kSave;
    } else if (key == 'c' && status_.has_command) {
        return Action::kShowCommand;
    } else {
        choices_.is_typing_filter = false;
        choose(key);
    }
    return Action::kNothing;
}

void Browser::edit_filter(Key key) {
    if (key == key::kEscape) choices_.filter.clear();
    if (key == key::kEscape || key == key::kEnter) {
        choices_.is_typing_filter = false;
    } else if (key == key::kBackspace) {
        drop_last_character(choices_.filter);
    } else if (key >= ' ') {
        choices_.filter += utf8_of(key);
    }
    choices_.cursor.clear();
}

bool Browser::move(Key key) {
    std::optional<size_t> line = moved(first_overlay_line_, key, page_length_);
    if (!line) return false;
    if (overlay_ != Overlay::kNothing) {
        first_overlay_line_ = *line;
    } else if (std::vector<const Row*> rows = listed_rows(); !rows.empty()) {
        size_t place = moved(find_cursor(rows), key, page_length_).value_or(0);
        cursor_place_ = std::min(place, rows.size() - 1);
        choices_.cursor = key == key::kHome ? "" : rows[cursor_place_]->key;
    }
    return true;
}

void Browser::choose(Key key) {
    Scope& scope = choices_.question.scope;
    first_overlay_line_ = 0;
    switch (key) {
        case key::kEnter:
        case key::kRight: return step_in();
        case key::kEscape:
        case key::kBackspace:
        case key::kLeft: return step_back();
        case 'f': return show(Table::kFunctions);
        case 't': return show(Table::kThreads);
        case 'p': return show(Table::kProcesses);
        case ' ': return figures_.toggle_pause();
        case '/': choices_.is_typing_filter = true; break;
        case 'r':
            scope.range = scope.range == Range::kRecent ? Range::kWholeRun : Range::kRecent;
            break;
        case 'o':
            choices_.order =
                static_cast<Order>((raw(choices_.order) + 1) % (raw(Order::kName) + 1));
            // A thread has only one cost.
            if (choices_.order == Order::kTotal && choices_.question.table != Table::kFunctions)
                choices_.order = Order::kName;
            choices_.cursor.clear();
            break;
        case 'm':
            if (const profile::Profile* profile = shown_profile())
                choices_.question.metric =
                    (choices_.question.metric + 1) % next_index(profile->metrics);
            break;
        case 'w':
            if (const profile::Profile* profile = shown_profile())
                scope.hides_idle = !scope.hides_idle && profile->metric_named("wall") != kNone;
            break;
        case 'z':
            // Once sampling has ended, nothing would take the figures' place.
            if (status_.ending.empty()) figures_.clear();
            break;
        case 'i': overlay_ = Overlay::kSummary; break;
        case '?':
        case 'h':
        case key::kHelp: overlay_ = Overlay::kHelp; break;
        default: break;
    }
}

void Browser::show(Table table) {
    Choices fresh{.question = choices_.question, .order = choices_.order};
    fresh.question.table = table;
    fresh.question.path.clear();
    earlier_.clear();
    if (table == Table::kFunctions) {
        fresh.task_title = choices_.task_title;
    } else {
        fresh.question.scope.task.clear();
    }
    choices_ = std::move(fresh);
}

void Browser::step_in() {
    std::vector<const Row*> rows = listed_rows();
    if (rows.empty()) return;
    const Row& row = *rows[find_cursor(rows)];
    earlier_.push_back(choices_);
    earlier_.back().cursor = row.key;
    choices_.cursor.clear();
    choices_.filter.clear();
    Question& question = choices_.question;
    if (question.table == Table::kFunctions) {
        question.path.push_back(row.key);
        choices_.path_names.push_back(row.name);
        return;
    }
    question.scope.task = row.key;
    choices_.task_title =
        (question.table == Table::kThreads ? "thread " : "process ") + row.full_name;
    question.table = Table::kFunctions;
}

void Browser::step_back() {
    if (!choices_.filter.empty()) return choices_.filter.clear();
    if (earlier_.empty()) earlier_.emplace_back();
    Choices back = std::move(earlier_.back());
    earlier_.pop_back();
    // These hold for all tables.
    back.order = choices_.order;
    back.question.metric = choices_.question.metric;
    back.question.scope.range = choices_.question.scope.range;
    back.question.scope.hides_idle = choices_.question.scope.hides_idle;
    choices_ = std::move(back);
}

}  // namespace sonde::top
