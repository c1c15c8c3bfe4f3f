#include "perf/words.hpp"

#include <algorithm>
#include <charconv>

namespace sonde::perf {

std::string_view cut_at(std::string_view& text, char separator) {
    std::string_view first = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(first.size() + 1, text.size()));
    return first;
}

std::optional<uint64_t> number_in(std::string_view text, int base) {
    if (text.starts_with("0x") || text.starts_with("0X")) {
        text.remove_prefix(2);
        base = 16;
    }
    uint64_t value = 0;
    auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

std::vector<int> parse_ranges(std::string_view text) {
    constexpr uint64_t kHighest = UINT16_MAX;
    std::vector<int> numbers;
    while (!text.empty()) {
        std::string_view range = cut_at(text, ',');
        auto first = number_in(cut_at(range, '-'));
        auto last = range.empty() ? first : number_in(range);
        if (!first || !last || *last > kHighest) return {};
        for (uint64_t number = *first; number <= *last; number++)
            numbers.push_back(static_cast<int>(number));
    }
    return numbers;
}

bool is_plain_word(std::string_view text) {
    auto is_plain = [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               c == '_' || c == '-' || c == '.';
    };
    return !text.empty() && text[0] != '.' && std::ranges::all_of(text, is_plain);
}

}  // namespace sonde::perf
