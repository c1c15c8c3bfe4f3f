#pragma once

#include "base/error.hpp"

/// Files that are written one after another: their names, and the room that they take.
namespace sonde::session {

/// Replaces %p, %t, %n and %%. Any other use of "%" is an error.
Result<std::string> expand_pattern(std::string_view pattern, uint64_t sequence,
                                   Nanoseconds wall_time = 0);
/// `stem`, with ".%n" added unless it gives each period a name already.
Result<std::string> series_pattern(std::string_view stem);
/// The pattern that expands to `path`.
std::string literal_pattern(std::string_view path);
/// If a valid `pattern` can expand to `name`: the number for %n, or 0 if there is none.
std::optional<uint64_t> match_pattern(std::string_view pattern, std::string_view name);

struct Room {
    uint64_t bytes = 256 * kMiB;
    uint32_t files = 100;
};

}  // namespace sonde::session
