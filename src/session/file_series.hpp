#pragma once

#include "base/feedback.hpp"
#include "os/policy_clock.hpp"
#include "session/encoding.hpp"
#include "session/journal.hpp"
#include "session/kept_series.hpp"

namespace sonde::session {

/// Gives each period an output's name and a journal. It overwrites no file.
class FileSeries {
public:
    struct Options {
        /// The pattern of the outputs' paths, without the ending. It must be valid.
        std::string stem;
        Encoding encoding;
        NameSuffix suffix = NameSuffix::kNumber;
        Quota quota;
        JournalLimits journal_limits;
        /// Set if the series lies within this private folder. The receipts then go there, and every
        /// journal under the pattern counts as Sonde's own.
        std::string private_folder;
        /// Journals are locked with `File::lock`, which shows their reader the writer's pid.
        bool shows_pid = false;
    };

    /// `clock` must outlive it.
    FileSeries(Options options, const Clock& clock);

    /// Fails unless `pattern` is valid and has fields only in the file's name, as `resume` needs.
    static Result<> check_resumable(const std::string& pattern);
    /// Continues from earlier runs: reserves a quota that covers their files, and continues their
    /// numbering. Returns the journals of the periods that they left unfinished, oldest first.
    Result<std::vector<std::shared_ptr<Journal>>> resume(Feedback& feedback);

    /// The empty journal of a period that began `age` ago. Neither its name nor its output's is
    /// taken. It is marked as in use.
    Result<std::shared_ptr<Journal>> create(Nanoseconds age = 0);
    /// Deletes the journal that was created last. The next period gets its number.
    void discard(const Journal& journal);
    /// Closes a journal, whose only owner the caller must be. If it is still on the disk, it counts
    /// towards the quota from now on, and may be deleted for that.
    void release(std::shared_ptr<Journal> journal) const;
    /// Null if the released journal of `output` is gone, or is another file by now.
    std::shared_ptr<Journal> reopen(const std::string& output) const;

    std::string journal_path(const std::string& output) const;
    /// Whether a journal that is still to become `output` is on the disk.
    bool is_unfinished(const std::string& output) const;
    const Options& options() const { return options_; }
    /// Another thread may use it while this one creates a journal.
    const KeptSeries& kept() const { return kept_; }

private:
    Result<File> create_journal_file(const std::string& output) const;
    /// The number in an output's name, if the name is of this series.
    std::optional<uint64_t> sequence_of(std::string_view name) const;

    Options options_;
    const Clock& clock_;
    KeptSeries kept_;
    uint64_t sequence_ = 0;
    /// With %t, periods within one second share a stem. They go on from `next_attempt_`, so that a
    /// name whose file the quota has deleted is not used again.
    std::string last_stem_;
    int next_attempt_ = 0;
};

}  // namespace sonde::session
