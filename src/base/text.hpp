#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace sonde {

std::string format_list(fmt::string_view text, fmt::format_args args);

/// fmt::format, compiled once for the whole project. It is an object, so that an argument from std
/// never brings std::format into the choice.
inline constexpr struct {
    template <class... Args>
    std::string operator()(fmt::format_string<Args...> text, Args&&... args) const {
        return format_list(text, fmt::make_format_args(args...));
    }
} format;  // NOLINT(readability-identifier-naming)

std::string to_hex(Bytes bytes);
/// Changes only ASCII letters.
std::string to_upper(std::string_view text);
/// Empty unless `text` is whole pairs of hex digits.
Buffer from_hex(std::string_view text);

/// The number that is the whole of `text`.
std::optional<uint64_t> parse_number(std::string_view text, int base = 10);

/// Removes and returns what precedes the first `separator`, and removes the separator too.
std::string_view take_until(std::string_view& text, char separator);
/// Removes and returns the next run of characters other than spaces, tabs and line ends.
std::string_view take_word(std::string_view& text);
/// Without those at either end.
std::string_view trimmed(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);

/// What parts this system's paths, the usual one first.
#if defined(_WIN32)
constexpr std::string_view kSeparators = "\\/";
#else
constexpr std::string_view kSeparators = "/";
#endif
std::string join_path(std::string_view folder, std::string_view name);
/// What follows the last separator.
std::string_view base_name(std::string_view path);
/// What precedes the last separator; "." if there is none.
std::string_view folder_name(std::string_view path);

/// The length of the valid UTF-8 character that starts non-empty `text`, or 0.
size_t utf8_length(std::string_view text);

/// `text` made safe for one line of a terminal: control characters and invalid UTF-8 read `\xNN`.
std::string printable(std::string_view text);

/// `text` with U+FFFD for each byte that is not UTF-8.
std::string valid_utf8(std::string_view text);

/// With %XX for all but letters, digits and "-._~".
std::string url_encoded(std::string_view text);

/// As a shell would need them typed.
std::string join_words(std::span<const std::string> words);

/// "1,234,567".
std::string with_commas(uint64_t number);
/// "1 sample", "1,200 samples".
std::string counted(uint64_t number, std::string_view noun);
/// "1.25 s" or "12.5 ms".
std::string duration_text(Nanoseconds duration);
/// "512 B", "1.5 KiB" or "3.2 GiB".
std::string size_text(uint64_t bytes);

}  // namespace sonde
