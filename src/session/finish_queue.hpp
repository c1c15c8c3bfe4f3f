#pragma once

#include <list>

#include "session/file_series.hpp"
#include "session/finishing.hpp"
#include "session/rate_limited_notes.hpp"

namespace sonde::session {

/// The periods that have ended and wait to be finished, one at a time. It only decides their order:
/// whoever runs the jobs calls `next` and `conclude` in turn.
///
/// A job that fails, as on a full disk, is tried again after another has succeeded. Only a few
/// journals stay open, so the queue's memory is bounded. The rest are left to the disk and its
/// quota. The arguments must outlive the queue.
class FinishQueue {
public:
    struct Job {
        std::string output;
        /// Null while the journal is only on the disk.
        std::shared_ptr<Journal> journal;
        /// Null for a period that is inherited or is tried again, whose binaries nobody holds open.
        Symbolizer symbolizer;
        uint64_t attempts = 0;
    };

    FinishQueue(const FileSeries& series, const Clock& clock, Feedback& feedback)
        : series_(series), feedback_(feedback), notes_(clock, feedback) {}

    void add(std::shared_ptr<Journal> journal, Symbolizer symbolizer);
    /// For a journal that an earlier recording has left.
    void add_inherited(std::shared_ptr<Journal> journal);

    /// The first job, with its journal open, or null. It stays valid until `conclude`.
    const Job* next();
    /// Takes the outcome of that job. If its journal is still on the disk, the job is retried
    /// later.
    void conclude(const Result<>& status);

    /// Whether so many jobs wait that the current period should be extended.
    bool is_behind() const;
    /// The samples and markers that have reached neither the disk nor a profile, since the last
    /// call.
    EventCounts take_lost() { return std::exchange(lost_, {}); }
    /// Says which journals are left unfinished, if any are.
    void report_rest() const;

private:
    /// Closes the job's journal, at the cost of its backlog.
    void set_aside(Job& job);
    void note_deleted(const Job& job);

    const FileSeries& series_;
    Feedback& feedback_;
    RateLimitedNotes notes_;
    std::list<Job> jobs_;
    /// Jobs that wait for another's success before they are tried again.
    std::vector<Job> stalled_;
    bool is_failing_ = false;
    EventCounts lost_;
};

}  // namespace sonde::session
