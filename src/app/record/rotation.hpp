#pragma once

#include "app/record/output/finisher.hpp"
#include "app/record/supervisor.hpp"
#include "journal/lasting_code.hpp"

namespace sonde::record {

/// Gives each period a journal of its own. The engine never stops for that, so each sample is in
/// exactly one. A journal that cannot be written costs at most the rest of its period.
class Rotation final : public Journaling {
public:
    /// Its arguments must outlive it. `pushing` may be null.
    static Result<std::unique_ptr<Rotation>> open(const Options& options, Pushing* pushing,
                                                  Feedback& feedback);
    Rotation(const Options& options, PeriodFiles files, Pushing* pushing, Feedback& feedback);

    void write(const journal::Event& event) override { code_.write(event); }
    Nanoseconds attend(Subject& subject, Sampling& sampling, Nanoseconds now) override;
    Result<> flush(journal::UsageEvent so_far) override;
    Result<> close(Sampling& sampling, journal::UsageEvent total) override;

    /// Waits for all profiles. Fails if the last period has none.
    Result<> finish();
    /// For a recording that never began.
    void discard() const { present_.entry.journal->remove(); }

private:
    struct Present final : journal::EventSink {
        void write(const journal::Event& event) override;

        /// Its journal is null if it could not be created.
        PeriodFiles::Entry entry;
        /// The samples that are not known to be on the disk.
        uint64_t unwritten = 0;
        /// The CPU time that its events stand for.
        Nanoseconds cpu = 0;
        bool has_receipt = false;
    };

    void plan(Sampling& sampling, Nanoseconds now);
    void end_period(Sampling& sampling, journal::UsageEvent total);
    void begin_period(Sampling& sampling, Nanoseconds start);
    void flush_present();
    void note_status(const Result<>& status);

    const Options& options_;
    Pushing* pushing_;
    Feedback& feedback_;
    SparseNotes notes_{feedback_};
    PeriodFiles files_;
    Finisher finisher_;
    Present present_;
    journal::LastingCode code_{present_};
    /// 0 until the first call of `attend`.
    Nanoseconds period_end_ = 0;
    Nanoseconds recording_end_ = INT64_MAX;
    bool will_turn_ = false;
    /// The length of the present period, in periods.
    int stretched_to_ = 1;
    bool is_failing_ = false;
    bool has_last_period_ = false;
    /// The samples of earlier periods that were lost, and that no journal tells of yet.
    uint64_t lost_ = 0;
    /// When the period began: the engine's count, and the subject's.
    Nanoseconds counted_before_ = 0;
    journal::UsageEvent used_before_;
};

}  // namespace sonde::record
