#define FMT_HEADER_ONLY
// Otherwise fmt uses std::locale, which brings 700 KB of the C++ library into libsonde.
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#include "base/text.hpp"

#include <algorithm>
#include <charconv>

namespace sonde {

std::string format_list(fmt::string_view text, fmt::format_args args) {
    return fmt::vformat(text, args);
}

std::string to_hex(Bytes bytes) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string text;
    text.reserve(2 * bytes.size());
    for (uint8_t byte : bytes) (text += kDigits[byte >> 4]) += kDigits[byte & 15];
    return text;
}

std::string to_upper(std::string_view text) {
    std::string upper(text);
    for (char& letter : upper) {
        if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    }
    return upper;
}

std::string url_encoded(std::string_view text) {
    std::string encoded;
    for (char c : text) {
        bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                        (c >= '0' && c <= '9') ||
                        std::string_view("-._~").find(c) != std::string_view::npos;
        encoded += is_plain ? std::string(1, c) : format("%{:02X}", static_cast<uint8_t>(c));
    }
    return encoded;
}

Buffer from_hex(std::string_view text) {
    Buffer bytes;
    for (; text.size() >= 2; text.remove_prefix(2)) {
        auto byte = parse_number(text.substr(0, 2), 16);
        if (!byte) return {};
        bytes.push_back(static_cast<uint8_t>(*byte));
    }
    return text.empty() ? bytes : Buffer{};
}

std::optional<uint64_t> parse_number(std::string_view text, int base) {
    uint64_t number = 0;
    const char* end = text.data() + text.size();
    auto [stop, error] = std::from_chars(text.data(), end, number, base);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return number;
}

std::string_view take_until(std::string_view& text, char separator) {
    std::string_view head = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(head.size() + 1, text.size()));
    return head;
}

std::string_view take_word(std::string_view& text) {
    auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\n'; };
    std::string_view::iterator start = std::ranges::find_if_not(text, is_space);
    std::string_view word(start, std::find_if(start, text.end(), is_space));
    text = {start + word.size(), text.end()};
    return word;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view kSpaces = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view kMark = "\xef\xbb\xbf";
    return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string_view base_name(std::string_view path) {
    return path.substr(path.find_last_of(kSeparators) + 1);
}

std::string join_path(std::string_view folder, std::string_view name) {
    return format("{}{}{}", folder, base_name(folder).empty() ? "" : kSeparators.substr(0, 1),
                  name);
}

std::string_view folder_name(std::string_view path) {
    size_t slash = path.find_last_of(kSeparators);
    return slash == std::string_view::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

size_t utf8_length(std::string_view text) {
    Bytes bytes = as_bytes(text);
    uint8_t lead = bytes[0];
    if (lead < 0x80) return 1;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    size_t length = 2 + size_t{lead >= 0xe0} + size_t{lead >= 0xf0};
    if (bytes.size() < length) return 0;
    uint32_t point = lead & (0x7fU >> length);
    for (uint8_t byte : bytes.subspan(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) return 0;
        point = point << 6 | (byte & 0x3fU);
    }
    bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    bool surrogate = point >= 0xd800 && point < 0xe000;
    return overlong || surrogate || point > 0x10ffff ? 0 : length;
}

std::string printable(std::string_view text) {
    std::string safe;
    safe.reserve(text.size());
    while (!text.empty()) {
        Bytes bytes = as_bytes(text);
        size_t length = utf8_length(text);
        bool control = bytes[0] < 0x20 || bytes[0] == 0x7f ||
                       (length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0);
        if (length == 0 || control) {
            safe += format("\\x{:02x}", bytes[0]);
            length = 1;
        } else {
            safe += text.substr(0, length);
        }
        text.remove_prefix(length);
    }
    return safe;
}

std::string valid_utf8(std::string_view text) {
    std::string valid;
    while (!text.empty()) {
        size_t length = utf8_length(text);
        valid += length == 0 ? "\xef\xbf\xbd" : text.substr(0, length);
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return valid;
}

std::string size_text(uint64_t bytes) {
    for (auto [unit, name] : {std::pair(kGiB, "GiB"), {kMiB, "MiB"}, {kKiB, "KiB"}}) {
        if (bytes >= unit)
            return format("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit),
                          name);
    }
    return format("{} B", bytes);
}

std::string join_words(std::span<const std::string> words) {
    std::string line;
    for (const std::string& word : words) {
        if (!line.empty()) line += ' ';
        auto is_plain = [](char c) {
            return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                   std::string_view("_+,-./:=@%").find(c) != std::string_view::npos;
        };
        if (!word.empty() && std::ranges::all_of(word, is_plain)) {
            line += word;
            continue;
        }
        line += '\'';
        for (char c : word) line += c == '\'' ? std::string("'\\''") : std::string(1, c);
        line += '\'';
    }
    return line;
}

std::string with_commas(uint64_t number) {
    return number < 1000 ? std::to_string(number)
                         : format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string counted(uint64_t number, std::string_view noun) {
    std::string_view plural = noun.ends_with('s') ? "es" : "s";
    return format("{} {}{}", with_commas(number), noun, number == 1 ? "" : plural);
}

std::string duration_text(Nanoseconds duration) {
    auto amount = static_cast<double>(duration);
    return duration >= kSecond ? format("{:.2f} s", amount / kSecond)
                               : format("{:.1f} ms", amount / kMillisecond);
}

}  // namespace sonde
