#pragma once

#include <atomic>

#include "lib/core/output/handover.hpp"
#include "lib/core/output/journal.hpp"
#include "lib/core/output/refuge.hpp"
#include "lib/core/settings.hpp"
#include "session/kept_series.hpp"

namespace sonde::lib {

/// The files of one process: their names, and the room that they share with those of its forks and
/// of earlier runs.
class OutputFiles {
public:
    explicit OutputFiles(const Settings& settings)
        : settings_(settings),
          kept_(settings.output + settings.encoding.ending, settings.room),
          is_series_(settings.has_series()) {}

    /// A journal for the next period, whose name and whose output's name were free. Without an
    /// output it is in memory.
    Result<std::shared_ptr<Journal>> open_journal();

    /// Takes note of a finished file. In a series, it deletes the oldest others beyond the
    /// limits. One thread may call this while another opens a journal.
    void keep(const std::string& path) const;
    /// For a recording that has outgrown its one file. The limits apply from now on.
    void begin_series() { is_series_ = true; }
    /// Has a journal, whose first events are written, count for the series if a crash leaves it.
    void vouch_for(Journal& journal) const;

    /// From one session to the next.
    std::optional<Handover> handover;
    /// Where journals go in place of memory, as long as they can be written there.
    std::optional<Refuge> refuge;

private:
    const Settings& settings_;
    uint64_t sequence_ = 0;
    session::KeptSeries kept_;
    std::atomic<bool> is_series_;
};

}  // namespace sonde::lib
