#pragma once

#include "app/record/output/finisher.hpp"
#include "app/record/periodic.hpp"
#include "session/rotating_journal.hpp"
#include "session/schedule.hpp"

namespace sonde::record {

/// The command's driver of a rotating session: it ends the engine's periods when the schedule says
/// so, and has them finished in the background.
class Rotation final : public Periodic {
public:
    /// Its arguments must outlive it. `pushing` may be null.
    static Result<std::unique_ptr<Rotation>> open(const Options& options, Pushing* pushing,
                                                  Clock& clock, Feedback& feedback);
    Rotation(const Options& options, session::FileSeries::Options series, Pushing* pushing,
             Clock& clock, Feedback& feedback);

    void write(const journal::Event& event) override { journal_.write(event); }
    Nanoseconds poll(Subject& subject, Sampling& sampling, side_files::Watcher& watcher,
                     Nanoseconds now) override;
    Result<> flush(journal::UsageEvent so_far) override;

    /// Waits for all profiles. Fails if the last period has none.
    Result<> finish();
    /// For a recording that never began.
    void discard() { journal_.discard(); }

private:
    void end_period(Sampling& sampling, journal::UsageEvent total) override;
    void begin_period(Sampling& sampling, Nanoseconds start) override;

    const Options& options_;
    Pushing* pushing_;
    Clock& clock_;
    session::PeriodSchedule schedule_;
    session::RotatingJournal journal_;
    Finisher finisher_;
    /// The engine's count of CPU time when the period began.
    Nanoseconds counted_before_ = 0;
};

}  // namespace sonde::record
