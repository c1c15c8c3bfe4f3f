#pragma once

#include "lib/core/output/journal.hpp"
#include "session/kept_series.hpp"

namespace sonde::lib {

/// A place on disk for the journals of a profiler without an output. Each is deleted at the end of
/// its period, so only a process that is killed leaves one.
class Refuge {
public:
    explicit Refuge(const std::string& pattern) : pattern_(pattern), kept_(pattern, {}) {}

    const std::string& pattern() const { return pattern_; }
    Result<std::shared_ptr<Journal>> open_journal(uint64_t limit);
    /// Has a journal, whose first events are written, count as Sonde's if a kill leaves it.
    void vouch_for(Journal& journal) const;

private:
    std::string pattern_;
    session::KeptSeries kept_;
    uint64_t sequence_ = 0;
};

}  // namespace sonde::lib
