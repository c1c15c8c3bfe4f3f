#include "base/arguments.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace sonde {
namespace {

std::string before_assignments(std::string_view script) {
    constexpr std::string_view kBeforeWord = " \t\r\n;&|(`'\"";
    for (size_t end = script.find_first_of(kBeforeWord); end != std::string_view::npos;
         end = script.find_first_of(kBeforeWord, end + 1)) {
        if (is_assignment(script.substr(end + 1)))
            return format("{}...", script.substr(0, end + 1));
    }
    return std::string(script);
}

}  // namespace

bool is_assignment(std::string_view word) {
    constexpr std::string_view kNameCharacters =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    size_t end = word.find_first_not_of(kNameCharacters);
    return end != 0 && end < word.size() && word[end] == '=';
}

std::string shown_arguments(std::span<const std::string> arguments, size_t count) {
    constexpr size_t kLongest = 4 * kKiB;
    std::vector<std::string> shown;
    for (const std::string& word : arguments.first(std::min(count, arguments.size()))) {
        if (!is_assignment(word)) shown.push_back(before_assignments(word));
    }
    return shown.empty() ? "" : " " + join_words(shown).substr(0, kLongest);
}

std::string shown_command(std::span<const std::string> words, size_t count) {
    auto program = std::ranges::find_if_not(words, is_assignment);
    if (program == words.end()) return {};
    return join_words({program, 1}) + shown_arguments({program + 1, words.end()}, count);
}

}  // namespace sonde
