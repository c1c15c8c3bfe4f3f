#include "formats/listing/table.hpp"

#include "formats/text/names/names.hpp"
#include "formats/text/page.hpp"

namespace sonde::formats {

std::string CostTable::share(int64_t amount) const {
    constexpr int64_t kHotPart = 20;
    if (amount == 0) return std::string(7, ' ');
    std::string text =
        format("{:6.1f}%", 100 * static_cast<double>(amount) / static_cast<double>(total_));
    return amount >= total_ / kHotPart ? styled(options_, kRed, text) : text;
}

void CostTable::heading(std::string_view text) {
    out_ << "\n"
         << styled(options_, kBold, format("{:>7} {:>7}  {}", "Self", "Calls", text)) << "\n";
}

void CostTable::row(profile::CodeCost cost, std::string_view text, std::string_view remark) {
    constexpr size_t kNarrowest = 40;
    size_t room = options_.width == 0
                      ? SIZE_MAX
                      : std::max(options_.width, kFiguresWidth + kNarrowest) - kFiguresWidth;
    if (remark.empty()) text = text.substr(0, text.find_last_not_of(' ') + 1);
    std::string start = cut_to_width(text, room);
    std::string end = cut_to_width(remark, room - count_characters(start));
    out_ << share(cost.self) << " " << share(cost.calls) << "  " << start
         << (end.empty() ? end : styled(options_, kFaint, end)) << "\n";
}

bool CostTable::is_significant(profile::CodeCost cost) const {
    return 100 * static_cast<double>(cost.total()) >=
           options_.min_percent * static_cast<double>(total_);
}

std::string padded(std::string text, size_t width) {
    return text.append(width - std::min(width, count_characters(text)), ' ');
}

}  // namespace sonde::formats
