#include "session/rotating_journal.hpp"

namespace sonde::session {

RotatingJournal::RotatingJournal(FileSeries::Options options, const Clock& clock,
                                 Feedback& feedback)
    : clock_(clock),
      feedback_(feedback),
      notes_(clock, feedback),
      series_(std::move(options), clock),
      queue_(series_, clock, feedback) {}

Result<> RotatingJournal::start() {
    SONDE_ASSIGN(auto unfinished, series_.resume(feedback_));
    for (std::shared_ptr<Journal>& left : unfinished) queue_.add_inherited(std::move(left));
    return create_journal(0);
}

Result<> RotatingJournal::create_journal(Nanoseconds age) {
    present_.has_receipt = false;
    SONDE_ASSIGN(present_.journal, series_.create(age));
    // In case of a kill before the first flush, which writes a better receipt.
    std::ignore = series_.kept().add_growing(present_.journal->file());
    return {};
}

void RotatingJournal::Present::write(const journal::Event& event) {
    usage.count(event);
    if (!journal && std::holds_alternative<journal::SampleEvent>(event)) lost_samples++;
    if (journal) journal->write(event);
}

void RotatingJournal::note_status(const Result<>& status) {
    if (std::exchange(is_failing_, !status) == is_failing_) return;
    notes_.note(status ? "samples are being written again"
                       : format("{}. Samples that cannot be written by the end of their period are "
                                "lost, and counted",
                                status.error().message));
}

void RotatingJournal::flush() {
    if (!present_.journal) return;
    Journal& present = *present_.journal;
    Result<> status = present.flush();
    if (status) status = present.disk_status();
    // A journal that drops samples has not recovered, even if the disk has.
    if (!status || !present.is_dropping()) note_status(status);
    if (!present_.has_receipt && present.size_on_disk() != 0)
        present_.has_receipt = static_cast<bool>(series_.kept().add_growing(present.file()));
    if (is_failing_) return;
    lost_ += queue_.take_lost();
    std::vector<journal::Event> losses = std::exchange(lost_, {}).as_losses();
    for (const journal::Event& loss : losses) present.write(loss);
    if (!losses.empty()) flush();
}

void RotatingJournal::end_period(journal::UsageEvent total, Symbolizer symbolizer) {
    std::array<journal::Event, 2> tail{present_.usage.take(total), journal::EndEvent{total.time}};
    lost_.samples += std::exchange(present_.lost_samples, 0);
    has_last_period_ = false;
    if (!present_.journal) return;
    present_.journal->append_tail(tail);
    flush();
    // A backlog is of use only to a profile that is made from it.
    if (series_.options().encoding.is_journal() && !present_.journal->disk_status()) {
        present_.journal->drop_backlog();
        lost_ += present_.journal->take_unreported();
    }
    has_last_period_ = present_.journal->size() != 0;
    queue_.add(std::move(present_.journal), std::move(symbolizer));
}

void RotatingJournal::begin_period(Nanoseconds start) {
    if (Result<> created = create_journal(clock_.now() - start); !created) note_status(created);
    code_.begin_period();
}

Result<> RotatingJournal::conclude() {
    queue_.report_rest();
    lost_ += queue_.take_lost();
    if (lost_.samples != 0)
        feedback_.note(
            format("lost: {} that the disk had no space for", counted(lost_.samples, "sample")));
    bool is_whole = !is_failing_ || (lost_.samples == 0 && has_last_period_);
    return is_whole ? Result<>() : fail("the last period is not whole");
}

}  // namespace sonde::session
