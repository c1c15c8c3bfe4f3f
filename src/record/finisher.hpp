#pragma once

#include <deque>

#include "record/options.hpp"
#include "record/period_files.hpp"
#include "record/pushing.hpp"

namespace sonde::record {

/// Turns the journals of periods that have ended into profiles, one at a time, in the background.
/// One that fails, as on a full disk, is tried again after another has succeeded.
/// Its arguments must outlive it. `pushing` may be null.
class Finisher {
public:
    Finisher(const Options& options, PeriodFiles& files, Pushing* pushing, Feedback& feedback)
        : options_(options), files_(files), pushing_(pushing), feedback_(feedback) {}

    void add(PeriodFiles::Entry entry, std::vector<trace::HeldFile> held_files);
    /// Starts on the next journal if the last is done.
    void attend();
    /// Whether so many wait that the present period had better go on.
    bool is_behind() const;
    /// Waits for them all. Fails if the last has no profile.
    Result<> finish();

private:
    struct Job {
        PeriodFiles::Entry entry;
        std::vector<trace::HeldFile> held_files;
        uint64_t attempts = 0;
    };

    Result<> run(Job& job) const;
    /// Once for each spell of failures.
    void complain(const Job& job, const Result<>& status) const;
    void conclude(const Result<>& status);

    const Options& options_;
    PeriodFiles& files_;
    Pushing* pushing_;
    Feedback& feedback_;
    /// The first is being worked on, if any is.
    std::deque<Job> jobs_;
    std::vector<Job> stalled_;
    bool is_failing_ = false;
    std::optional<Background> work_;
};

}  // namespace sonde::record
