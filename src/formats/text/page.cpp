#include "formats/text/page.hpp"

#include "profile/costs.hpp"

namespace sonde::formats {
constexpr size_t kFiguresWidth = 29;

std::string shortened(std::string text, size_t width) {
    if (text.size() > width) {
        // A row of a tree is indented.
        size_t indent = std::min(text.find_first_not_of(' '), text.size());
        text = text.substr(0, indent) + brief_name(std::string_view(text).substr(indent));
    }
    if (text.size() <= width) return text;
    size_t end = width - 3;
    while (end > 0 && utf8_length(std::string_view(text).substr(end)) == 0) end--;
    return text.substr(0, end) + "...";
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
        tail = shortened(tail, std::max(columns - std::min(columns, name.size()), kNarrowest - 4));
        name = shortened(name, columns - tail.size());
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
