#include "app/record/output/finisher.hpp"

#include "app/record/output/finish.hpp"
#include "formats/text/text.hpp"

namespace sonde::record {
namespace {

/// Collects a job's messages. Each begins with its kind, and ends with a NUL.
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

std::string Finisher::run(const session::FinishQueue::Job& job) const {
    using enum JobReport::Kind;
    Options options = options_;
    // An earlier attempt may have saved the profile, and failed only to push it.
    bool needs_saving = !options.output.empty() && !kept_.has_finished(job.output);
    options.output = needs_saving ? job.output : "";
    JobReport report;
    JournalFile journal(job.journal);
    session::Symbolizer symbolizer = job.symbolizer ? job.symbolizer : make_symbolizer(options, {});
    auto saved = finish_recording(journal, options, symbolizer, pushing_, report);
    if (!saved) {
        report.add(kFailure, saved.error().message);
        return report.text;
    }
    if (Result<> kept = needs_saving ? kept_.add(saved->path) : Result<>(); !kept)
        report.note(format("warning: the limits on files will not cover {}: {}", saved->path,
                           kept.error().message));
    std::vector<std::string> lines = formats::summarize(saved->profile, 0);
    if (needs_saving) report.add(kNews, format("saved {}: {}", saved->path, lines[0]));
    if (!needs_saving && options.is_verbose) report.add(kNews, lines[0]);
    for (const std::string& line : std::span(lines).subspan(1))
        report.add(options.is_verbose ? kNews : kRecurring, line);
    return report.text;
}

Result<> Finisher::relay(std::string_view report) {
    while (!report.empty()) {
        std::string_view line = take_until(report, '\0');
        auto kind = static_cast<JobReport::Kind>(line[0]);
        if (kind == JobReport::Kind::kFailure) return Error{std::string(line.substr(1))};
        (kind == JobReport::Kind::kNews ? feedback_ : notes_).note(line.substr(1));
    }
    return {};
}

void Finisher::poll() {
    if (work_ && !work_->is_done()) return;
    await_work();
    const session::FinishQueue::Job* job = queue_.next();
    if (job == nullptr) return;
    auto started =
        Background::compute([this, job](const auto& /*keeps_going*/) { return run(*job); });
    if (!started) return queue_.conclude(started.error());
    work_.emplace(*std::move(started));
}

void Finisher::await_work() {
    if (!work_) return;
    Result<std::string> report = work_->finish();
    work_.reset();
    queue_.conclude(report ? relay(*report) : report.error());
}

Result<> Finisher::finish() {
    await_work();
    Result<> status;
    while (const session::FinishQueue::Job* job = queue_.next()) {
        Result<> outcome = relay(run(*job));
        if (job->attempts == 0) status = outcome;
        queue_.conclude(outcome);
    }
    return status;
}

}  // namespace sonde::record
