#pragma once

#include <list>

#include "app/record/options.hpp"
#include "app/record/output/period_files.hpp"
#include "app/record/output/pushing.hpp"
#include "app/record/output/sparse_notes.hpp"

namespace sonde::record {

/// Turns the journals of periods that have ended into profiles, one at a time, in the background.
/// One that fails, as on a full disk, is tried again after another has succeeded.
/// Its arguments must outlive it. `pushing` may be null.
class Finisher {
public:
    Finisher(const Options& options, PeriodFiles& files, Pushing* pushing, Feedback& feedback)
        : options_(options), files_(files), pushing_(pushing), feedback_(feedback) {}

    /// `unwritten` counts the samples that are only in the journal's backlog.
    void add(PeriodFiles::Entry entry, std::vector<tracking::HeldFile> held_files,
             uint64_t unwritten = 0);
    /// Starts on the next journal if the last is done.
    void attend();
    /// Whether so many wait that the present period had better go on.
    bool is_behind() const;
    /// Waits for them all. Fails if the last has no profile.
    Result<> finish();
    /// How many unwritten samples have reached no profile, since the last call.
    uint64_t take_lost() { return std::exchange(lost_, 0); }

private:
    struct Job {
        PeriodFiles::Entry entry;
        std::vector<tracking::HeldFile> held_files;
        uint64_t unwritten = 0;
        uint64_t attempts = 0;
    };

    /// Opens the journal of the first job that still has one. False if there is none.
    bool prepare_next();
    /// Returns a report for `tell`, since it may run in another process.
    std::string run(Job& job) const;
    /// Passes on what the report has for the user, and returns how the job went.
    Result<> tell(std::string_view report);
    void await_work();
    void conclude(const Result<>& status);
    /// Leaves its journal to the disk and its limits, so that waiting jobs take bounded memory.
    void set_aside(Job& job);
    void note_deleted(const Job& job);

    const Options& options_;
    PeriodFiles& files_;
    Pushing* pushing_;
    Feedback& feedback_;
    SparseNotes notes_{feedback_};
    /// The first is being worked on, if any is.
    std::list<Job> jobs_;
    std::vector<Job> stalled_;
    bool is_failing_ = false;
    uint64_t lost_ = 0;
    std::optional<Background> work_;
};

}  // namespace sonde::record
