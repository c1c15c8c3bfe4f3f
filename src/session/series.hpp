#pragma once

#include <cerrno>

#include "base/error.hpp"

/// Files that are written one after another: their names, and their disk quota.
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

/// What goes between the stem and the ending of a name that is taken.
enum class NameSuffix : uint8_t {
    kNumber,     // .1, .2 and so on
    kProcessId,  // .PID, .PID.2 and so on, for names that many processes compete for
};
/// Attempt 0 has no suffix.
std::string suffixed_name(std::string_view stem, std::string_view ending, NameSuffix suffix,
                          int attempt);

/// Calls `claim` with one suffixed name after another, for as long as it fails with EEXIST.
template <class Claim>
auto claim_free_name(std::string_view stem, std::string_view ending, NameSuffix suffix,
                     const Claim& claim, int first_attempt = 0) -> decltype(claim(std::string())) {
    constexpr int kMaxAttempts = 10'000;
    for (int attempt = first_attempt; attempt < kMaxAttempts; attempt++) {
        auto claimed = claim(suffixed_name(stem, ending, suffix, attempt));
        if (claimed || claimed.error().code != EEXIST) return claimed;
    }
    return fail("cannot write {}{}: that name and {} like it are taken", stem, ending,
                with_commas(kMaxAttempts));
}

struct Quota {
    uint64_t bytes = 256 * kMiB;
    uint32_t files = 100;
};

}  // namespace sonde::session
