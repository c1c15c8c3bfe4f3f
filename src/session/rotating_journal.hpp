#pragma once

#include "journal/lasting_code.hpp"
#include "session/finish_queue.hpp"
#include "session/period_usage.hpp"

namespace sonde::session {

/// Divides one stream of events into a journal for each period, and queues each to be finished.
/// Every sample is in exactly one period, or is counted as lost: a journal that cannot be written
/// costs at most the rest of its period. The arguments must outlive it.
class RotatingJournal final : public journal::EventSink {
public:
    RotatingJournal(FileSeries::Options options, const Clock& clock, Feedback& feedback);
    RotatingJournal(const RotatingJournal&) = delete;
    RotatingJournal& operator=(const RotatingJournal&) = delete;
    ~RotatingJournal() override = default;

    /// Queues what earlier recordings have left unfinished, and begins the first period.
    Result<> start();
    /// For a recording that never began.
    void discard() { series_.discard(*present_.journal); }

    void write(const journal::Event& event) override { code_.write(event); }
    void flush();
    /// `total` is what the targets have used since the start of the recording.
    void end_period(journal::UsageEvent total, Symbolizer symbolizer);
    /// Call it after `end_period`. The writer must then declare everything again.
    void begin_period(Nanoseconds start);
    /// Call it once the queue is empty. Reports the losses that no period holds, and fails if they
    /// have left the last period incomplete.
    Result<> conclude();

    FinishQueue& queue() { return queue_; }
    const FileSeries& series() const { return series_; }

private:
    struct Present final : journal::EventSink {
        void write(const journal::Event& event) override;

        /// Null if it could not be created.
        std::shared_ptr<Journal> journal;
        /// The samples that came while there was no journal.
        uint64_t lost_samples = 0;
        PeriodUsage usage;
        bool has_receipt = false;
    };

    Result<> create_journal(Nanoseconds age);
    /// Reports when writing begins to fail, and when it works again.
    void note_status(const Result<>& status);

    const Clock& clock_;
    Feedback& feedback_;
    RateLimitedNotes notes_;
    FileSeries series_;
    FinishQueue queue_;
    Present present_;
    journal::LastingCode code_{present_};
    bool is_failing_ = false;
    bool has_last_period_ = false;
    /// The losses of earlier periods that no journal reports yet.
    EventCounts lost_;
};

}  // namespace sonde::session
