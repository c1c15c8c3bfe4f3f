#include "app/record/rotation.hpp"

#include "app/record/output/finish.hpp"
#include "base/checksum.hpp"
#include "export/spool_folder.hpp"

namespace sonde::record {
namespace {

Result<session::FileSeries::Options> series_for(const Options& options, const Pushing* pushing) {
    session::FileSeries::Options series{.quota = options.quota};
    std::string pattern = options.output;
    if (pattern.empty()) {
        std::string folder = pushing->spool().path_of("journals");
        SONDE_TRY(exporter::make_spool_folder(folder));
        series.private_folder = folder_name(folder);
        // The next recorder may push with other labels, and must then leave these alone.
        std::string labels;
        for (const auto& [key, value] : options.push->labels)
            labels += format("{}={}\n", key, value);
        pattern = join_path(session::literal_pattern(folder),
                            format("{:08x}-%t.pb", checksum(as_bytes(labels))));
    }
    SONDE_ASSIGN(series.encoding, session::Encoding::of(pattern, formats::all_formats()));
    SONDE_ASSIGN(series.stem, session::series_pattern(series.encoding.stem_of(pattern)));
    return series;
}

}  // namespace

Result<std::unique_ptr<Rotation>> Rotation::open(const Options& options, Pushing* pushing,
                                                 Clock& clock, Feedback& feedback) {
    SONDE_ASSIGN(session::FileSeries::Options series, series_for(options, pushing));
    auto rotation =
        std::make_unique<Rotation>(options, std::move(series), pushing, clock, feedback);
    SONDE_TRY(rotation->journal_.start());
    return rotation;
}

Rotation::Rotation(const Options& options, session::FileSeries::Options series, Pushing* pushing,
                   Clock& clock, Feedback& feedback)
    : options_(options),
      pushing_(pushing),
      clock_(clock),
      schedule_(clock, options.rotation, options.rotation_origin),
      journal_(std::move(series), clock, feedback),
      finisher_(options, journal_.queue(), journal_.series().kept(), pushing, clock, feedback) {}

Nanoseconds Rotation::poll(Subject& subject, Sampling& sampling, side_files::Watcher& watcher,
                           Nanoseconds now) {
    if (schedule_.boundary() == session::PeriodSchedule::kNever) {
        if (options_.duration > 0) schedule_.stop_at(now + options_.duration);
    } else if (!schedule_.is_due()) {
        return schedule_.boundary();
    } else if (schedule_.rotates()) {
        if (!rotate(subject, sampling, watcher, clock_)) return now + kRetryAfter;
        finisher_.poll();
        if (pushing_ != nullptr) pushing_->poll();
    }
    schedule_.plan(journal_.queue().is_behind());
    sampling.engine().set_cutoff(schedule_.rotates() ? schedule_.boundary() : INT64_MAX);
    return schedule_.boundary();
}

void Rotation::end_period(Sampling& sampling, journal::UsageEvent total) {
    journal_.end_period(total, make_symbolizer(options_, sampling.held_files()));
}

void Rotation::begin_period(Sampling& sampling, Nanoseconds start) {
    journal_.begin_period(start);
    counted_before_ = sampling.engine().measure_cpu_time();
}

Result<> Rotation::flush(journal::UsageEvent so_far) {
    write(journal::UsageEvent{so_far.time, so_far.cpu - counted_before_});
    journal_.flush();
    finisher_.poll();
    return {};
}

Result<> Rotation::finish() {
    Result<> finished = finisher_.finish();
    Result<> concluded = journal_.conclude();
    return finished ? concluded : finished;
}

}  // namespace sonde::record
