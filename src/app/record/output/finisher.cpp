#include "app/record/output/finisher.hpp"

#include "app/record/output/finish.hpp"
#include "formats/text/text.hpp"

namespace sonde::record {
namespace {

/// The lines of what a job has to say. Each begins with its kind, and ends with a NUL.
class JobReport final : public Feedback {
public:
    enum class Kind : char { kNews = '+', kRecurring = '~', kFailure = '!' };

    void add(Kind kind, std::string_view line) {
        text += format("{}{}{}", raw(kind), printable(line), '\0');
    }
    void note(std::string_view message) override { add(Kind::kRecurring, message); }

    std::string text;
};

}  // namespace

void Finisher::add(PeriodFiles::Entry entry, std::vector<tracking::HeldFile> held_files,
                   uint64_t unwritten) {
    Job job{std::move(entry), std::move(held_files), unwritten};
    // The disk was full from its start, which Rotation has said and counted.
    if (job.entry.journal->size() == 0) return set_aside(job);
    if (is_behind() && !job.entry.is_inherited) set_aside(job);
    jobs_.push_back(std::move(job));
    jobs_.remove_if([&](const Job& other) {
        bool is_gone = !other.entry.journal && !file_size(other.entry.journal_path());
        if (is_gone) note_deleted(other);
        return is_gone;
    });
}

bool Finisher::is_behind() const {
    constexpr size_t kMostWaiting = 4;
    return jobs_.size() >= kMostWaiting;
}

void Finisher::set_aside(Job& job) {
    lost_ += std::exchange(job.unwritten, 0);
    files_.close(job.entry);
}

void Finisher::note_deleted(const Job& job) {
    notes_.note(format("lost: the period in {}, which was deleted while it waited to be finished",
                       job.entry.journal_path()));
}

bool Finisher::prepare_next() {
    for (; !jobs_.empty(); jobs_.pop_front()) {
        if (jobs_.front().entry.journal || files_.reopen(jobs_.front().entry)) return true;
        note_deleted(jobs_.front());
    }
    return false;
}

std::string Finisher::run(Job& job) const {
    using enum JobReport::Kind;
    Options options = options_;
    // It may have been saved, and only not pushed.
    bool needs_saving = !options.output.empty() && !files_.kept().has_finished(job.entry.output);
    options.output = needs_saving ? job.entry.output : "";
    JobReport report;
    auto saved =
        finish_recording(*job.entry.journal, options, std::move(job.held_files), pushing_, report);
    if (!saved) {
        report.add(kFailure, saved.error().message);
        return report.text;
    }
    if (Result<> kept = needs_saving ? files_.kept().add(saved->path) : Result<>(); !kept)
        report.note(format("warning: the limits on files will not cover {}: {}", saved->path,
                           kept.error().message));
    std::vector<std::string> lines = formats::summarize(saved->profile, 0);
    if (needs_saving) report.add(kNews, format("saved {}: {}", saved->path, lines[0]));
    if (!needs_saving && options.is_verbose) report.add(kNews, lines[0]);
    for (const std::string& line : std::span(lines).subspan(1))
        report.add(options.is_verbose ? kNews : kRecurring, line);
    return report.text;
}

Result<> Finisher::tell(std::string_view report) {
    while (!report.empty()) {
        std::string_view line = take_until(report, '\0');
        auto kind = static_cast<JobReport::Kind>(line[0]);
        if (kind == JobReport::Kind::kFailure) return Error{std::string(line.substr(1))};
        (kind == JobReport::Kind::kNews ? feedback_ : notes_).note(line.substr(1));
    }
    return {};
}

void Finisher::conclude(const Result<>& status) {
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    // Once for each spell of failures.
    if (!status && !is_failing_ && job.attempts == 0)
        feedback_.note(format("{} is not finished: {}. It and any more like it will be tried again",
                              job.entry.journal_path(), status.error().message));
    if (status) job.unwritten = 0;
    set_aside(job);
    bool is_left = job.entry.is_unfinished();
    // An older journal that fails again is no news about the disk.
    if (job.attempts++ == 0) is_failing_ = !status;
    std::erase_if(stalled_, [&](const Job& other) {
        bool is_gone = !other.entry.is_unfinished();
        if (is_gone && !files_.kept().has_finished(other.entry.output)) note_deleted(other);
        return is_gone;
    });
    if (is_left) stalled_.push_back({.entry = {job.entry.output}, .attempts = job.attempts});
    auto next = std::ranges::min_element(stalled_, {}, &Job::attempts);
    if (is_left || next == stalled_.end()) return;
    jobs_.push_back(std::move(*next));
    stalled_.erase(next);
}

void Finisher::attend() {
    if (work_ && !work_->is_done()) return;
    await_work();
    if (!prepare_next()) return;
    auto started = Background::compute(
        [this, &job = jobs_.front()](const auto& /*keeps_going*/) { return run(job); });
    started ? static_cast<void>(work_.emplace(*std::move(started))) : conclude(started.error());
}

void Finisher::await_work() {
    if (!work_) return;
    Result<std::string> report = work_->finish();
    work_.reset();
    conclude(report ? tell(*report) : report.error());
}

Result<> Finisher::finish() {
    await_work();
    Result<> status;
    while (prepare_next()) {
        Result<> outcome = tell(run(jobs_.front()));
        if (jobs_.front().attempts == 0) status = outcome;
        conclude(outcome);
    }
    if (!stalled_.empty())
        feedback_.note(
            format("left for the next recording with these options to finish: {}, such as {}",
                   counted(stalled_.size(), "journal"), stalled_[0].entry.journal_path()));
    return status;
}

}  // namespace sonde::record
