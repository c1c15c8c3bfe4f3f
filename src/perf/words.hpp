#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

/// The little parsing that sysfs and events' names need. The library stands without src/base.
namespace sonde::perf {

/// Removes and returns what precedes the first `separator`, and removes the separator too.
std::string_view cut_at(std::string_view& text, char separator);
/// The number that is the whole of `text`. "0x" makes it hexadecimal.
std::optional<uint64_t> number_in(std::string_view text, int base = 10);
/// Each number of a list such as "0-3,8". Empty if it is none.
std::vector<int> parse_ranges(std::string_view text);
/// Whether `text` can be one part of a path in sysfs, and so cannot lead out of it.
bool is_plain_word(std::string_view text);

}  // namespace sonde::perf
