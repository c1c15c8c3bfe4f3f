#include "record/finisher.hpp"

#include "formats/text/text.hpp"
#include "record/finish.hpp"

namespace sonde::record {
namespace {

/// Nobody waits for work in the background.
class WithoutProgress final : public Feedback {
public:
    explicit WithoutProgress(Feedback& feedback) : feedback_(feedback) {}
    void note(std::string_view message) override { feedback_.note(message); }

private:
    Feedback& feedback_;
};

}  // namespace

void Finisher::add(PeriodFiles::Entry entry, std::vector<trace::HeldFile> held_files) {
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

void Finisher::conclude(const Result<>& status) {
    if (!status)
        feedback_.note(format("{} is not finished: {}", jobs_.front().entry.journal_path(),
                              status.error().message));
    files_.keep(jobs_.front().entry);
    jobs_.pop_front();
}

void Finisher::attend() {
    if (work_ && !work_->is_done()) return;
    if (work_) conclude(work_->finish());
    work_.reset();
    if (jobs_.empty()) return;
    auto started = Background::start([this, &job = jobs_.front()](const auto& /*keeps_going*/) {
        if (Result<> status = run(job); !status)
            feedback_.note(
                format("{} is not finished: {}", job.entry.journal_path(), status.error().message));
    });
    started ? static_cast<void>(work_.emplace(*std::move(started))) : conclude(started.error());
}

Result<> Finisher::finish() {
    if (work_) conclude(work_->finish());
    work_.reset();
    Result<> status;
    while (!jobs_.empty()) conclude(status = run(jobs_.front()));
    return status;
}

}  // namespace sonde::record
