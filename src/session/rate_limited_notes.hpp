#pragma once

#include <map>
#include <string>

#include "base/feedback.hpp"
#include "os/policy_clock.hpp"

namespace sonde::session {

/// For the log of a recording without end. It passes a note on at once, and again whenever its
/// count has grown tenfold and ten minutes have passed. Notes that differ only in their numbers
/// count as the same.
class RateLimitedNotes final : public Feedback {
public:
    RateLimitedNotes(const Clock& clock, Feedback& feedback) : clock_(clock), feedback_(feedback) {}
    void note(std::string_view message) override;

private:
    struct Count {
        uint64_t seen = 0;
        /// What `seen` was when it was last passed on.
        uint64_t passed_on = 0;
        Nanoseconds passed_on_at = 0;
    };

    const Clock& clock_;
    Feedback& feedback_;
    std::map<std::string, Count> counts_;
};

}  // namespace sonde::session
