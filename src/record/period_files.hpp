#pragma once

#include "base/series.hpp"
#include "record/journal_file.hpp"

namespace sonde::record {

/// The files of a recording that rotates. Those that earlier recordings have left under the same
/// pattern count as its own, so that restarts neither overwrite them nor fill the disk.
class PeriodFiles {
public:
    struct Entry {
        std::string output;
        /// Null if it is still to be opened.
        std::unique_ptr<JournalFile> journal;

        std::string journal_path() const;
        /// Whether its journal is there, and is not the output.
        bool is_unfinished() const;
    };

    /// Fails unless `pattern` is valid, and has its fields only in the file's name.
    static Result<> check(const std::string& pattern);
    static Result<PeriodFiles> open(const std::string& pattern, Room room);

    /// The periods whose recorders were killed.
    std::vector<Entry> take_unfinished() { return std::move(unfinished_); }
    Result<Entry> create(Nanoseconds wall_time);
    /// Counts what is left of a period that has been dealt with, and deletes the oldest files
    /// beyond the room.
    void keep(const Entry& entry);

private:
    PeriodFiles(const std::string& pattern, Room room);
    std::optional<uint64_t> sequence_of(std::string_view name) const;

    /// The folder, as it goes in front of a name. The pattern of a name is the other two.
    std::string prefix_;
    std::string stem_;
    std::string ending_;
    uint64_t sequence_ = 0;
    /// Periods within one second share a stem. A name is not used again once its files have gone.
    std::string last_stem_;
    int next_attempt_ = 0;
    KeptFiles kept_;
    std::vector<Entry> unfinished_;
};

}  // namespace sonde::record
