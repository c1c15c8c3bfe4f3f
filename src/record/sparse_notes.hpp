#pragma once

#include <map>
#include <string>

#include "base/feedback.hpp"

namespace sonde::record {

/// For the log of a recording without end. It passes a note on the first, the tenth and the
/// hundredth time, and so on. Notes that differ only in their numbers count as one.
class SparseNotes final : public Feedback {
public:
    explicit SparseNotes(Feedback& feedback) : feedback_(feedback) {}
    void note(std::string_view message) override;

private:
    struct Count {
        uint64_t seen = 0;
        uint64_t next_told = 1;
    };

    Feedback& feedback_;
    std::map<std::string, Count> counts_;
};

}  // namespace sonde::record
