#include "symbols/expansion.hpp"

namespace sonde::symbols {

bool is_bounded_microsoft_name(std::string_view name) {
    // MSVC hashes any name that is longer.
    constexpr size_t kLongest = 4096;
    if (name.size() > kLongest) return false;
    // A type is repeated by a digit, after U, V or T or in a list of parameters. Repeats multiply
    // only from one level of templates or function types to the next, and most if spread evenly.
    int levels = 1;
    double repeats = 0;
    auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
    for (size_t i = 1; i < name.size(); i++) {
        std::string_view pair = name.substr(i - 1, 2);
        bool opens_function = pair == "6A" || pair == "P8";
        levels += pair == "?$" || opens_function ? 1 : 0;
        size_t before = name.find_last_not_of("0123456789", i);
        bool is_repeat = is_digit(name[i]) && before < i &&
                         (name[before] == 'U' || name[before] == 'V' || name[before] == 'T' ||
                          (before > 1 && name.substr(before - 2, 3) == "6AX"));
        repeats += is_repeat ? 1 : 0;
    }
    // Real names stay far below this worst case, so it gets a higher limit than a true measure.
    constexpr double kMaxWorstCase = 256 * kMaxExpandedSize;
    auto size = static_cast<double>(name.size());
    for (int level = 0; level < levels; level++) size *= 1 + repeats / levels;
    return size <= kMaxWorstCase;
}

}  // namespace sonde::symbols
