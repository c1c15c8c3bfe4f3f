#include "formats/text/page.hpp"

#include "formats/text/names/names.hpp"
#include "profile/costs.hpp"

namespace sonde::formats {
constexpr size_t kFiguresWidth = 29;

std::vector<std::string> shown_names(const profile::Profile& profile, const TextOptions& options) {
    if (!options.full_names) return short_names(profile);
    std::vector<std::string> names;
    for (const profile::Function& function : profile.functions)
        names.push_back(profile.strings[function.name]);
    return names;
}

Page::Page(const profile::Profile& profile, const TextOptions& options, Output& output)
    : profile_(profile), options_(options), out_(output) {
    for (const profile::Thread& thread : profile.threads)
        total_ += thread_weight(thread, options.metric);
}

std::string styled(const TextOptions& options, std::string_view code, std::string_view text) {
    return options.color ? format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::string Page::share(int64_t weight) const {
    return format("{:6.1f}%", 100 * static_cast<double>(weight) /
                                  static_cast<double>(std::max<int64_t>(total_, 1)));
}

void Page::heading(std::string_view first, std::string_view second, std::string_view label) {
    if (total_ == 0) return;
    out_ << styled(options_, kBold,
                   format("{:>7} {:>11} {:>7}  {}", first, kAmounts[raw(metric().unit)], second,
                          label))
         << "\n";
}

void Page::row(int64_t first, std::optional<int64_t> second, std::string_view label,
               std::string_view remark) {
    constexpr size_t kNarrowest = 24;
    std::string name = printable(label);
    std::string tail = printable(remark);
    if (options_.width != 0) {
        size_t columns =
            std::max(options_.width, kFiguresWidth + 2 * kNarrowest) - kFiguresWidth - 2;
        tail = fitted_name(
            tail, std::max(columns - std::min(columns, count_characters(name)), kNarrowest - 4));
        columns -= count_characters(tail);
        // A row of a tree is indented, or starts with its depth in brackets.
        size_t indent = std::min(name.find_first_not_of(' '), name.size());
        size_t depth_end = name.find_first_not_of("0123456789", indent + 1);
        if (indent != 0 && depth_end < name.size() && name.compare(depth_end, 2, "] ") == 0)
            indent = depth_end + 2;
        name =
            name.substr(0, indent) +
            fitted_name(name.substr(indent), std::max(columns, indent + kNarrowest / 2) - indent);
    }
    bool is_hot = first >= total_ / 10;
    out_ << (is_hot ? styled(options_, kRed, share(first)) : share(first))
         << format(" {:>11} {:>7}  ", metric().text(first), second ? share(*second) : "") << name;
    if (!tail.empty()) out_ << "  " << styled(options_, kFaint, tail);
    out_ << "\n";
}

void Page::omitted(size_t rows, std::string_view noun) {
    if (rows == 0) return;
    out_ << styled(options_, kFaint,
                   format("{:{}}and {}", "", kFiguresWidth, counted(rows, format("more {}", noun))))
         << "\n";
}

size_t Page::limited(size_t rows) const {
    return options_.limit == 0 ? rows : std::min(rows, options_.limit);
}

bool Page::is_significant(int64_t weight) const {
    return weight > 0 &&
           100 * static_cast<double>(weight) >= options_.min_percent * static_cast<double>(total_);
}

}  // namespace sonde::formats
