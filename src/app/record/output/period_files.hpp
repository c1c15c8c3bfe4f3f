#pragma once

#include "app/record/output/journal_file.hpp"
#include "session/kept_series.hpp"

namespace sonde::record {

/// The files of a recording that rotates. Those that earlier recordings have provably written under
/// the same pattern count as its own, so that restarts do not fill the disk. No other file is
/// overwritten or deleted.
class PeriodFiles {
public:
    struct Entry {
        std::string output;
        /// Null if it is still to be opened. Until then, the limits may cost it.
        std::unique_ptr<JournalFile> journal;
        /// An earlier recording has left it.
        bool is_inherited = false;

        std::string journal_path() const;
        bool has_separate_journal() const { return journal_path() != output; }
        /// Whether its journal is there, and is not the output.
        bool is_unfinished() const;
    };

    /// Fails unless `pattern` is valid, and has its fields only in the file's name.
    static Result<> check(const std::string& pattern);
    /// If the pattern lies within a `spool`, every journal there is Sonde's own.
    static Result<PeriodFiles> open(const std::string& pattern, session::Room room,
                                    const std::string& spool, Feedback& feedback);

    /// The periods whose recorders were killed.
    std::vector<Entry> take_unfinished() { return std::move(unfinished_); }
    Result<Entry> create(Nanoseconds wall_time);
    /// Opens the journal again. False if it is gone, or is another file by now.
    bool reopen(Entry& entry) const;
    /// Closes the journal of a period, and deletes the oldest files beyond the room.
    void close(Entry& entry) const;

    const session::KeptSeries& kept() const { return kept_; }

private:
    PeriodFiles(std::string prefix, std::string stem, std::string ending, session::Room room,
                const std::string& spool);
    std::optional<uint64_t> sequence_of(std::string_view name) const;

    /// The folder, as it goes in front of a name. The pattern of a name is the other two.
    std::string prefix_;
    std::string stem_;
    std::string ending_;
    uint64_t sequence_ = 0;
    /// Periods within one second share a stem. A name is not used again once its files have gone.
    std::string last_stem_;
    int next_attempt_ = 0;
    session::KeptSeries kept_;
    std::vector<Entry> unfinished_;
};

}  // namespace sonde::record
