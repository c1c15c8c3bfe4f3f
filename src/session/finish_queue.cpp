#include "session/finish_queue.hpp"

namespace sonde::session {

void FinishQueue::add(std::shared_ptr<Journal> journal, Symbolizer symbolizer) {
    Job job{journal->output(), std::move(journal), std::move(symbolizer)};
    // An empty journal has met a full disk from its start.
    if (job.journal->size() == 0) return set_aside(job);
    if (is_behind()) set_aside(job);
    jobs_.push_back(std::move(job));
    jobs_.remove_if([&](const Job& other) {
        bool is_gone = !other.journal && !file_size(series_.journal_path(other.output));
        if (is_gone) note_deleted(other);
        return is_gone;
    });
}

void FinishQueue::add_inherited(std::shared_ptr<Journal> journal) {
    feedback_.note(
        format("finishing {}, which an earlier recording has left", journal->file().path()));
    if (journal->size() == 0) return series_.release(std::move(journal));
    jobs_.push_back({journal->output(), std::move(journal)});
}

bool FinishQueue::is_behind() const {
    constexpr size_t kMostWaiting = 4;
    return jobs_.size() >= kMostWaiting;
}

void FinishQueue::set_aside(Job& job) {
    job.journal->drop_backlog();
    lost_ += job.journal->take_unreported();
    series_.release(std::move(job.journal));
}

void FinishQueue::note_deleted(const Job& job) {
    notes_.note(format("lost: the period in {}, which was deleted while it waited to be finished",
                       series_.journal_path(job.output)));
}

const FinishQueue::Job* FinishQueue::next() {
    for (; !jobs_.empty(); jobs_.pop_front()) {
        Job& job = jobs_.front();
        if (!job.journal) job.journal = series_.reopen(job.output);
        if (job.journal) return &job;
        note_deleted(job);
    }
    return nullptr;
}

void FinishQueue::conclude(const Result<>& status) {
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    // Of several failures in a row, only the first is reported.
    if (!status && !is_failing_ && job.attempts == 0)
        feedback_.note(format("{} is not finished: {}. It and any more like it will be tried again",
                              series_.journal_path(job.output), status.error().message));
    status ? series_.release(std::move(job.journal)) : set_aside(job);
    bool is_left = series_.is_unfinished(job.output);
    // An older journal that fails again says nothing new about the disk.
    if (job.attempts++ == 0) is_failing_ = !status;
    std::erase_if(stalled_, [&](const Job& other) {
        bool is_gone = !series_.is_unfinished(other.output);
        if (is_gone && !series_.kept().has_finished(other.output)) note_deleted(other);
        return is_gone;
    });
    if (is_left) stalled_.push_back({.output = job.output, .attempts = job.attempts});
    auto retried = std::ranges::min_element(stalled_, {}, &Job::attempts);
    if (is_left || retried == stalled_.end()) return;
    jobs_.push_back(std::move(*retried));
    stalled_.erase(retried);
}

void FinishQueue::report_rest() const {
    if (stalled_.empty()) return;
    feedback_.note(
        format("left for the next recording with these options to finish: {}, such as {}",
               counted(stalled_.size(), "journal"), series_.journal_path(stalled_[0].output)));
}

}  // namespace sonde::session
