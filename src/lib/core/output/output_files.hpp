#pragma once

#include <atomic>

#include "lib/core/output/handover.hpp"
#include "lib/core/settings.hpp"
#include "session/file_series.hpp"
#include "session/finishing.hpp"

namespace sonde::lib {

/// Where the journals and profiles of one process go: to the series of its output, or, without one,
/// to memory or the recovery files. Forks and earlier runs share the quota.
class OutputFiles {
public:
    /// Its arguments must outlive it.
    OutputFiles(const Settings& settings, const Clock& clock);

    /// A journal for the next period, with its header written.
    Result<std::shared_ptr<session::Journal>> open_journal();
    /// Has a journal, whose first events are written, count towards the quota if a crash leaves it.
    void add_receipt(const session::Journal& journal);
    /// For the journal that was opened last, if it is to leave no file.
    void discard(const session::Journal& journal);
    /// Turns a period that has ended into its file, and applies the quota. After a failure the
    /// journal stays. One thread may call this while another opens a journal.
    Result<> save(const session::Period& period, Durability durability) const;
    /// For a recording that has outgrown its one file. The quota applies from now on.
    void begin_series() { has_quota_ = !settings_.serves_command; }

    /// Sets where a profiler without an output keeps its journals on disk, for recovery after a
    /// kill. Each is deleted at the end of its period. With an empty pattern they stay in memory.
    void set_refuge(const std::string& pattern);
    const std::string& refuge_pattern() const { return refuge_pattern_; }
    bool is_in_refuge(const session::Journal& journal) const;
    Result<std::shared_ptr<session::Journal>> open_journal_in_memory() const;

    /// Passed from one session to the next.
    std::optional<Handover> handover;

private:
    const Settings& settings_;
    const Clock& clock_;
    session::FileSeries series_;
    std::atomic<bool> has_quota_;
    bool has_pruned_ = false;
    std::string refuge_pattern_;
    std::optional<session::FileSeries> refuge_;
};

}  // namespace sonde::lib
