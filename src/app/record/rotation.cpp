#include "app/record/rotation.hpp"

#include "base/checksum.hpp"
#include "export/spool_folder.hpp"

namespace sonde::record {

Result<std::unique_ptr<Rotation>> Rotation::open(const Options& options, Pushing* pushing,
                                                 Feedback& feedback) {
    std::string pattern = options.output;
    std::string spool;
    if (pattern.empty()) {
        std::string folder = pushing->spool().path_of("journals");
        SONDE_TRY(exporter::make_spool_folder(folder));
        spool = folder_name(folder);
        // The next recorder may push with other labels, and must then leave these alone.
        std::string labels;
        for (const auto& [key, value] : options.push->labels)
            labels += format("{}={}\n", key, value);
        pattern = join_path(session::literal_pattern(folder),
                            format("{:08x}-%t.pb", checksum(as_bytes(labels))));
    }
    SONDE_ASSIGN(PeriodFiles files, PeriodFiles::open(pattern, options.room, spool, feedback));
    auto rotation = std::make_unique<Rotation>(options, std::move(files), pushing, feedback);
    SONDE_ASSIGN(rotation->present_.entry, rotation->files_.create(wall_now()));
    return rotation;
}

Rotation::Rotation(const Options& options, PeriodFiles files, Pushing* pushing, Feedback& feedback)
    : options_(options),
      pushing_(pushing),
      feedback_(feedback),
      files_(std::move(files)),
      finisher_(options, files_, pushing, feedback) {
    for (PeriodFiles::Entry& entry : files_.take_unfinished()) {
        feedback.note(
            format("finishing {}, which an earlier recording has left", entry.journal_path()));
        finisher_.add(std::move(entry), {});
    }
}

void Rotation::Present::write(const journal::Event& event) {
    if (const auto* sample = std::get_if<journal::SampleEvent>(&event)) {
        unwritten++;
        cpu += sample->weight;
    }
    if (const auto* usage = std::get_if<journal::ThreadUsageEvent>(&event)) cpu += usage->cpu;
    if (entry.journal) entry.journal->writer().write(event);
}

void Rotation::note_status(const Result<>& status) {
    if (std::exchange(is_failing_, !status) == is_failing_) return;
    notes_.note(
        status
            ? "samples are being written again"
            : format(
                  "{}. Samples that find no room by the end of their period are lost, and counted",
                  status.error().message));
}

void Rotation::plan(Sampling& sampling, Nanoseconds now) {
    period_end_ = next_multiple(options_.rotation_origin, options_.rotation, now);
    // The duration counts from a little later than the periods, and the rest is worth no file.
    constexpr int kLeastPart = 4;
    // Fewer periods let the finisher catch up, but the memory that one takes must stay bounded.
    constexpr int kLongestStretch = 4;
    bool stretches = finisher_.is_behind() && stretched_to_ < kLongestStretch;
    stretched_to_ = stretches ? stretched_to_ + 1 : 1;
    will_turn_ = !stretches &&
                 recording_end_ - period_end_ > std::min(options_.rotation / kLeastPart, kSecond);
    sampling.engine().set_cutoff(will_turn_ ? period_end_ : INT64_MAX);
}

Nanoseconds Rotation::attend(Subject& subject, Sampling& sampling, Nanoseconds now) {
    if (period_end_ == 0 && options_.duration > 0) recording_end_ = now + options_.duration;
    if (now < period_end_) return period_end_;
    if (will_turn_) {
        std::optional<Nanoseconds> end = sampling.engine().flush();
        if (!end) return now + 5 * kMillisecond;
        journal::UsageEvent total = subject.usage(sampling.engine());
        total.time = *end;
        end_period(sampling, total);
        begin_period(sampling, *end);
        finisher_.attend();
        if (pushing_ != nullptr) pushing_->attend();
    }
    plan(sampling, monotonic_now());
    return period_end_;
}

void Rotation::end_period(Sampling& sampling, journal::UsageEvent total) {
    // The scheduler's sums move in steps and lag behind the samples, and they fall when it forgets
    // an orphan. So a period has at least the time that it holds, which the next one then lacks.
    constexpr Nanoseconds kLongestLag = 100 * kMillisecond;
    total.cpu = std::clamp(used_before_.cpu + std::exchange(present_.cpu, 0), total.cpu,
                           total.cpu + kLongestLag);
    Nanoseconds cpu = std::max<Nanoseconds>(total.cpu - used_before_.cpu, 0);
    write(journal::UsageEvent{total.time, cpu,
                              std::clamp<Nanoseconds>(total.kernel - used_before_.kernel, 0, cpu)});
    write(journal::EndEvent{total.time});
    used_before_ = total;
    flush_present();
    JournalFile* journal = present_.entry.journal.get();
    // A backlog is of use only to a profile that is made from it.
    if (journal == nullptr || journal->is_cut() || !present_.entry.has_separate_journal()) {
        if (journal != nullptr && !journal->disk_status()) journal->drop_backlog();
        lost_ += std::exchange(present_.unwritten, 0);
    }
    has_last_period_ = journal != nullptr && journal->size() != 0;
    if (journal == nullptr) return;
    finisher_.add(std::move(present_.entry), sampling.held_files(),
                  std::exchange(present_.unwritten, 0));
}

void Rotation::begin_period(Sampling& sampling, Nanoseconds start) {
    Nanoseconds wall_start = wall_now() - (monotonic_now() - start);
    auto entry = files_.create(wall_start);
    if (!entry) note_status(entry.error());
    present_.entry = entry ? *std::move(entry) : PeriodFiles::Entry{};
    counted_before_ = sampling.engine().measure_cpu_time();
    present_.has_receipt = false;
    code_.begin_period();
    sampling.begin_period(start, wall_start);
}

void Rotation::flush_present() {
    JournalFile* journal = present_.entry.journal.get();
    if (journal == nullptr) return;
    Result<> flushed = journal->writer().flush();
    note_status(flushed ? journal->disk_status() : flushed);
    if (!present_.has_receipt && journal->size_on_disk() != 0)
        present_.has_receipt = static_cast<bool>(files_.kept().add_growing(journal->file()));
    if (is_failing_) return;
    present_.unwritten = 0;
    lost_ += finisher_.take_lost();
    if (lost_ == 0) return;
    write(journal::LossEvent{journal::LossCause::kNotWritten, lost_});
    // If that event is lost in its turn, a later period tells of these samples again.
    present_.unwritten = std::exchange(lost_, 0);
    flush_present();
}

Result<> Rotation::flush(journal::UsageEvent so_far) {
    write(journal::UsageEvent{so_far.time, so_far.cpu - counted_before_});
    flush_present();
    finisher_.attend();
    return {};
}

Result<> Rotation::close(Sampling& sampling, journal::UsageEvent total) {
    end_period(sampling, total);
    return {};
}

Result<> Rotation::finish() {
    Result<> finished = finisher_.finish();
    uint64_t lost = lost_ + finisher_.take_lost();
    if (lost != 0)
        feedback_.note(format("lost: {} that the disk had no room for", counted(lost, "sample")));
    if (!finished) return finished;
    return is_failing_ && (lost != 0 || !has_last_period_) ? fail("the last period is not whole")
                                                           : Result<>();
}

}  // namespace sonde::record
