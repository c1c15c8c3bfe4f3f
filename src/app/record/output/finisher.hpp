#pragma once

#include "app/record/options.hpp"
#include "app/record/output/pushing.hpp"
#include "session/finish_queue.hpp"

namespace sonde::record {

/// Runs a queue's jobs in the background, one at a time, and reports on each. Its arguments must
/// outlive it. `pushing` may be null.
class Finisher {
public:
    Finisher(const Options& options, session::FinishQueue& queue, const session::KeptSeries& kept,
             const Pushing* pushing, const Clock& clock, Feedback& feedback)
        : options_(options),
          queue_(queue),
          kept_(kept),
          pushing_(pushing),
          feedback_(feedback),
          notes_(clock, feedback) {}

    /// Starts the next job if the last is done.
    void poll();
    /// Runs all jobs that are left. Fails if the last period has no profile.
    Result<> finish();

private:
    /// Returns a report for `relay`, since it may run in another process.
    std::string run(const session::FinishQueue::Job& job) const;
    /// Passes on what the report has for the user, and returns how the job went.
    Result<> relay(std::string_view report);
    void await_work();

    const Options& options_;
    session::FinishQueue& queue_;
    const session::KeptSeries& kept_;
    const Pushing* pushing_;
    Feedback& feedback_;
    session::RateLimitedNotes notes_;
    std::optional<Background> work_;
};

}  // namespace sonde::record
