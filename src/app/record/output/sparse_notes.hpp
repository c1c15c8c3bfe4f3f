#pragma once

#include <map>
#include <string>

#include "base/feedback.hpp"
#include "base/units.hpp"

namespace sonde::record {

/// For the log of a recording without end. It passes a note on at once, and again whenever its
/// count has grown tenfold and ten minutes have passed. Notes that differ only in their numbers are
/// one.
class SparseNotes final : public Feedback {
public:
    explicit SparseNotes(Feedback& feedback) : feedback_(feedback) {}
    void note(std::string_view message) override;

private:
    struct Count {
        uint64_t seen = 0;
        /// What `seen` was when it was last passed on.
        uint64_t told = 0;
        Nanoseconds told_at = 0;
    };

    Feedback& feedback_;
    std::map<std::string, Count> counts_;
};

}  // namespace sonde::record
