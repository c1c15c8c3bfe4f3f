#include "app/cli/selection.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "app/cli/subcommand.hpp"
#include "formats/text/names/names.hpp"
#include "profile/filter.hpp"
#include "profile/waits/waits.hpp"

namespace sonde::cli {
namespace {

/// In seconds, unless it has a unit.
std::optional<Nanoseconds> parse_time(std::string_view text, Nanoseconds if_empty) {
    constexpr std::array<std::pair<std::string_view, double>, 6> kUnits{
        {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"m", 60e9}, {"h", 3600e9}}};
    if (text.empty()) return if_empty;
    double number = NAN;
    const char* end = text.data() + text.size();
    std::string_view suffix(std::from_chars(text.data(), end, number, std::chars_format::fixed).ptr,
                            end);
    auto unit = std::ranges::find(kUnits, suffix, &decltype(kUnits)::value_type::first);
    if (unit == kUnits.end() ||
        !(number >= 0 && number * unit->second < static_cast<double>(profile::kMaxAmount)))
        return std::nullopt;
    return std::llround(number * unit->second);
}

Result<std::pair<Nanoseconds, Nanoseconds>> parse_time_range(std::string_view option,
                                                             std::string_view text) {
    size_t split = text.find_first_of("-+");
    auto from = parse_time(text.substr(0, split), 0);
    auto until = parse_time(split < text.size() ? text.substr(split + 1) : "", profile::kMaxAmount);
    if (!from || !until)
        return fail("{} takes FROM-UNTIL or FROM+LENGTH, as in 1.5-3 or 2s+100ms, not \"{}\"",
                    option, text);
    if (split < text.size() && text[split] == '+') *until += *from;
    if (*until <= *from) return fail("the time range {} ends before it begins", text);
    return std::pair(*from, *until);
}

std::vector<std::string> list_options(const Selection::Texts& texts) {
    std::vector<std::string> options;
    auto add = [&](std::string_view name, std::span<const std::string> values) {
        for (const std::string& value : values) {
            if (!value.empty()) options.push_back(format("{} {}", name, value));
        }
    };
    add("--process", texts.processes);
    add("--thread", texts.threads);
    add("--time-range", {&texts.time_range, 1});
    add("--allocated-in", {&texts.allocated_in, 1});
    add("--label", texts.labels);
    add("--focus", texts.focus);
    add("--waiter", texts.waiters);
    add("--hide", texts.hide);
    add("--hide-path", texts.hide_paths);
    if (texts.hides_idle) options.emplace_back("--hide-idle");
    return options;
}

}  // namespace

Result<std::vector<uint32_t>> parse_pids(std::span<const std::string> values) {
    std::vector<uint32_t> pids;
    for (const std::string& value : values) {
        std::string list = value;
        std::ranges::replace(list, ',', ' ');
        std::string_view rest = list;
        for (std::string_view word = take_word(rest);; word = take_word(rest)) {
            auto pid = parse_number(word);
            if (!pid || *pid == 0 || *pid > INT32_MAX)
                return fail("--pid takes the ids of processes, not \"{}\"", value);
            pids.push_back(static_cast<uint32_t>(*pid));
            if (rest.find_first_not_of(" \t\r\n") == std::string_view::npos) break;
        }
    }
    std::ranges::sort(pids);
    pids.erase(std::ranges::unique(pids).begin(), pids.end());
    return pids;
}

Result<Selection::Matcher> Selection::Matcher::parse(std::string_view option,
                                                     std::span<const std::string> values,
                                                     bool has_ids) {
    Matcher matcher;
    for (const std::string& value : values) {
        if (auto ids = parse_pids({&value, 1}); ids && has_ids) {
            matcher.ids.insert(matcher.ids.end(), ids->begin(), ids->end());
            continue;
        }
        auto pattern = Pattern::compile(value);
        if (!pattern) return within(option, pattern.error());
        matcher.patterns.push_back(*std::move(pattern));
    }
    return matcher;
}

Result<bool> Selection::Matcher::matches(std::string_view name, uint32_t id) const {
    for (const Pattern& pattern : patterns) {
        SONDE_ASSIGN(bool is_found, pattern.is_in(name));
        if (is_found) return true;
    }
    return std::ranges::count(ids, id) != 0;
}

Result<std::vector<bool>> Selection::Matcher::mark_functions(
    const profile::Profile& profile) const {
    std::vector<bool> marks;
    for (Index function = 0; function < profile.functions.size(); function++) {
        SONDE_ASSIGN(bool is_marked, matches(profile.function_name(function)));
        marks.push_back(is_marked);
    }
    return marks;
}

bool Selection::Matcher::matches_a_short_name(const profile::Profile& profile) const {
    std::vector<std::string> names = formats::short_names(profile);
    for (Index function = 0; function < names.size(); function++) {
        auto is_match =
            names[function] != profile.function_name(function) ? matches(names[function]) : false;
        if (is_match && *is_match) return true;
    }
    return false;
}

Result<std::vector<bool>> Selection::Matcher::mark_by_path(const profile::Profile& profile) const {
    std::vector<bool> marks;
    for (const profile::Function& function : profile.functions) {
        SONDE_ASSIGN(bool is_marked, matches(profile.strings[function.file]));
        if (!is_marked && function.library != kNone) {
            SONDE_ASSIGN(is_marked, matches(profile.libraries[function.library].path));
        }
        marks.push_back(is_marked);
    }
    return marks;
}

Result<Selection> Selection::parse(const Texts& texts) {
    Selection selection;
    selection.options_ = list_options(texts);
    SONDE_ASSIGN(selection.processes_, Matcher::parse("--process", texts.processes, true));
    SONDE_ASSIGN(selection.threads_, Matcher::parse("--thread", texts.threads, true));
    SONDE_ASSIGN(selection.focus_, Matcher::parse("--focus", texts.focus, false));
    SONDE_ASSIGN(selection.hide_, Matcher::parse("--hide", texts.hide, false));
    SONDE_ASSIGN(selection.hide_paths_, Matcher::parse("--hide-path", texts.hide_paths, false));
    SONDE_ASSIGN(selection.waiters_, Matcher::parse("--waiter", texts.waiters, false));
    selection.hides_idle_ = texts.hides_idle;
    if (!texts.time_range.empty()) {
        SONDE_ASSIGN(selection.time_range_, parse_time_range("--time-range", texts.time_range));
    }
    if (!texts.allocated_in.empty()) {
        SONDE_ASSIGN(selection.allocated_in_,
                     parse_time_range("--allocated-in", texts.allocated_in));
    }
    for (std::string_view label : texts.labels) {
        size_t equals = label.find('=');
        if (equals == 0 || equals == std::string_view::npos)
            return fail("--label takes KEY=VALUE, not \"{}\"", label);
        selection.labels_.push_back({label.substr(0, equals), label.substr(equals + 1)});
    }
    return selection;
}

Result<> Selection::select_threads(profile::Profile& profile) const {
    std::vector<bool> is_wanted;
    for (const profile::Thread& thread : profile.threads) {
        const profile::Process& process = profile.processes[thread.process];
        SONDE_ASSIGN(bool by_process, processes_.matches(process.name, process.pid));
        SONDE_ASSIGN(bool by_thread, threads_.matches(thread.name, thread.tid));
        is_wanted.push_back((by_process || processes_.is_empty()) &&
                            (by_thread || threads_.is_empty()));
    }
    if (std::ranges::count(is_wanted, true) == 0) {
        return threads_.is_empty()
                   ? fail("no process matches. sonde report --format processes lists them")
                   : fail("no thread matches. sonde report --format threads lists them");
    }
    keep_threads(profile, is_wanted);
    return {};
}

Result<> Selection::select_waiters(profile::Profile& profile) const {
    std::vector<bool> is_wanted;
    for (std::string_view functions : label_values(profile, profile::kWaiterLabel)) {
        bool is_match = false;
        while (!is_match && !functions.empty()) {
            SONDE_ASSIGN(is_match, waiters_.matches(take_until(functions, ';')));
        }
        is_wanted.push_back(is_match);
    }
    if (std::ranges::count(is_wanted, true) == 0)
        return fail(
            "no function that matches has waited for another thread. "
            "sonde report --metric blocking --format labels lists those that have");
    keep_label_sets(profile, is_wanted);
    return {};
}

Result<> Selection::apply(profile::Profile& profile) const {
    profile.filters = options_;
    if (!waiters_.is_empty()) SONDE_TRY(select_waiters(profile));
    if (hides_idle_) drop_idle_waits(profile);
    if (!processes_.is_empty() || !threads_.is_empty()) SONDE_TRY(select_threads(profile));
    if (time_range_) SONDE_TRY(keep_time_range(profile, time_range_->first, time_range_->second));
    if (allocated_in_)
        SONDE_TRY(keep_allocated_in(profile, allocated_in_->first, allocated_in_->second));
    if (!labels_.empty()) SONDE_TRY(keep_labelled(profile, labels_));
    if (!focus_.is_empty()) {
        SONDE_ASSIGN(std::vector<bool> functions, focus_.mark_functions(profile));
        if (Result<> focused = focus_on(profile, functions); !focused)
            return focus_.matches_a_short_name(profile)
                       ? fail("{}. Filters match full names, which --full-names shows",
                              focused.error().message)
                       : focused.error();
    }
    if (!hide_.is_empty()) {
        SONDE_ASSIGN(std::vector<bool> functions, hide_.mark_functions(profile));
        hide(profile, functions);
    }
    if (!hide_paths_.is_empty()) {
        SONDE_ASSIGN(std::vector<bool> functions, hide_paths_.mark_by_path(profile));
        hide(profile, functions);
    }
    return {};
}

}  // namespace sonde::cli
