#include "record/finisher.hpp"

#include "formats/text/text.hpp"
#include "record/finish.hpp"

namespace sonde::record {

void Finisher::add(PeriodFiles::Entry entry, std::vector<trace::HeldFile> held_files) {
    // The disk was full from its start, which Rotation has said and counted.
    if (file_size(entry.journal_path()) == 0) return files_.keep(entry);
    jobs_.push_back({std::move(entry), std::move(held_files)});
}

bool Finisher::is_behind() const {
    // Each holds its binaries open.
    constexpr ptrdiff_t kMostWaiting = 4;
    return std::ranges::count_if(
               jobs_, [](const Job& job) { return job.entry.journal != nullptr; }) >= kMostWaiting;
}

Result<> Finisher::run(Job& job) const {
    std::unique_ptr<JournalFile> reopened;
    if (!job.entry.journal) {
        SONDE_ASSIGN(File file, File::open_untrusted(job.entry.journal_path()));
        reopened = std::make_unique<JournalFile>(std::move(file), "");
    }
    Options options = options_;
    if (!options.output.empty()) options.output = job.entry.output;
    WithoutProgress quiet(feedback_);
    SONDE_ASSIGN(Saved saved, finish_recording(reopened ? *reopened : *job.entry.journal, options,
                                               std::move(job.held_files), pushing_, quiet));
    std::vector<std::string> lines = formats::summarize(saved.profile, 0);
    if (!options.is_verbose) lines.resize(1);
    if (!saved.path.empty()) lines[0] = format("saved {}: {}", saved.path, lines[0]);
    if (!saved.path.empty() || options.is_verbose) {
        for (const std::string& line : lines) feedback_.note(line);
    }
    return {};
}

void Finisher::complain(const Job& job, const Result<>& status) const {
    if (!status && !is_failing_ && job.attempts == 0)
        feedback_.note(format("{} is not finished: {}. It and any more like it will be tried again",
                              job.entry.journal_path(), status.error().message));
}

void Finisher::conclude(const Result<>& status) {
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    complain(job, status);
    files_.keep(job.entry);
    bool is_left = job.entry.is_unfinished();
    // An older journal that fails again is no news about the disk.
    if (job.attempts++ == 0) is_failing_ = is_left;
    if (is_left) stalled_.push_back({{job.entry.output}, {}, job.attempts});
    std::erase_if(stalled_, [](const Job& other) { return !other.entry.is_unfinished(); });
    auto next = std::ranges::min_element(stalled_, {}, &Job::attempts);
    if (is_left || next == stalled_.end()) return;
    jobs_.push_back(std::move(*next));
    stalled_.erase(next);
}

void Finisher::attend() {
    if (work_ && !work_->is_done()) return;
    if (work_) conclude(work_->finish());
    work_.reset();
    if (jobs_.empty()) return;
    auto started = Background::start(
        [this, &job = jobs_.front()](const auto& /*keeps_going*/) { complain(job, run(job)); });
    started ? static_cast<void>(work_.emplace(*std::move(started))) : conclude(started.error());
}

Result<> Finisher::finish() {
    if (work_) conclude(work_->finish());
    work_.reset();
    Result<> status;
    while (!jobs_.empty()) {
        Result<> outcome = run(jobs_.front());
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
