#include "session/series.hpp"

#include <algorithm>
#include <chrono>

#include "os/environment.hpp"

namespace sonde::session {
namespace {

/// Not gmtime, which takes a lock that a fork may have copied while it was held.
std::string time_text(Nanoseconds wall_time) {
    using namespace std::chrono;
    sys_seconds now{seconds(wall_time / kSecond)};
    year_month_day date(floor<days>(now));
    hh_mm_ss time(now - floor<days>(now));
    return format("{}{:02}{:02}T{:02}{:02}{:02}Z", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                  time.hours().count(), time.minutes().count(), time.seconds().count());
}

std::string_view take_digits(std::string_view& text) {
    std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
}

bool take_letter(std::string_view& text, char letter) {
    if (!text.starts_with(letter)) return false;
    text.remove_prefix(1);
    return true;
}

}  // namespace

Result<std::string> expand_pattern(std::string_view pattern, uint64_t sequence,
                                   Nanoseconds wall_time) {
    std::string path;
    for (size_t i = 0; i < pattern.size(); i++) {
        if (pattern[i] != '%') {
            path += pattern[i];
            continue;
        }
        switch (++i < pattern.size() ? pattern[i] : '\0') {
            case 'p': path += std::to_string(own_process_id()); break;
            case 't': path += time_text(wall_time); break;
            case 'n': path += std::to_string(sequence); break;
            case '%': path += '%'; break;
            default:
                return fail("the output has \"%{}\", which is none of %p, %t, %n and %%",
                            pattern.substr(i, 1));
        }
    }
    return path;
}

Result<std::string> series_pattern(std::string_view stem) {
    SONDE_ASSIGN(std::string first, expand_pattern(stem, 1, 0));
    return format("{}{}", stem, first == *expand_pattern(stem, 2, kSecond) ? ".%n" : "");
}

std::string literal_pattern(std::string_view path) {
    std::string pattern;
    for (char letter : path) pattern.append(letter == '%' ? 2 : 1, letter);
    return pattern;
}

std::string suffixed_name(std::string_view stem, std::string_view ending, NameSuffix suffix,
                          int attempt) {
    std::string name(stem);
    bool has_pid = suffix == NameSuffix::kProcessId;
    if (has_pid && attempt > 0) name += format(".{}", own_process_id());
    if (attempt > (has_pid ? 1 : 0)) name += format(".{}", attempt);
    return name.append(ending);
}

std::optional<uint64_t> match_pattern(std::string_view pattern, std::string_view name) {
    uint64_t sequence = 0;
    for (size_t i = 0; i < pattern.size(); i++) {
        bool is_escaped = pattern[i] == '%' && i + 1 < pattern.size();
        if (is_escaped) i++;
        if (!is_escaped || pattern[i] == '%') {
            if (!take_letter(name, pattern[i])) return std::nullopt;
        } else if (pattern[i] == 't') {
            if (take_digits(name).size() != 8 || !take_letter(name, 'T') ||
                take_digits(name).size() != 6 || !take_letter(name, 'Z'))
                return std::nullopt;
        } else {
            constexpr size_t kMostDigits = 18;
            std::string_view digits = take_digits(name);
            if (digits.empty() || digits.size() > kMostDigits || digits[0] == '0')
                return std::nullopt;
            if (pattern[i] == 'n') sequence = parse_number(digits).value_or(0);
        }
    }
    return name.empty() ? std::optional(sequence) : std::nullopt;
}

}  // namespace sonde::session
