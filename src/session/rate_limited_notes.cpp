#include "session/rate_limited_notes.hpp"

#include "base/text.hpp"

namespace sonde::session {
namespace {

/// The message without its digits, and without the units and plurals that go with an amount.
std::string wording_of(std::string_view message) {
    constexpr std::string_view kDigits = "0123456789";
    std::string wording;
    bool follows_amount = false;
    for (std::string_view word; !(word = take_word(message)).empty();) {
        if (std::exchange(follows_amount, kDigits.find(word[0]) != std::string_view::npos))
            continue;
        for (char letter : word) {
            if (kDigits.find(letter) == std::string_view::npos && letter != ',' && letter != '.')
                wording += letter;
        }
    }
    return wording;
}

}  // namespace

void RateLimitedNotes::note(std::string_view message) {
    // A machine can run new programs for ever, so rare messages are forgotten in the end.
    constexpr size_t kMostRemembered = 10'000;
    if (counts_.size() >= kMostRemembered)
        std::erase_if(counts_, [](const auto& entry) { return entry.second.seen < 10; });
    if (counts_.size() >= kMostRemembered) counts_.clear();
    Count& count = counts_[wording_of(message)];
    constexpr Nanoseconds kLeastPause = 600 * kSecond;
    Nanoseconds now = clock_.now();
    if (++count.seen < 10 * count.passed_on ||
        (count.passed_on != 0 && now - count.passed_on_at < kLeastPause))
        return;
    count.passed_on = count.seen;
    count.passed_on_at = now;
    feedback_.note(count.seen == 1
                       ? std::string(message)
                       : format("{} ({} times so far)", message, with_commas(count.seen)));
}

}  // namespace sonde::session
